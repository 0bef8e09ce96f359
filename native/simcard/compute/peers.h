// The kernel that waits for its peers, as a collective does.
//
// Its first 8 bytes are, from the top: 16 bits of PEERS_TAG, 8 of a group's number, 8 of the
// group's size, and 32 of nanoseconds. It keeps its chip busy until that many kernels of the group
// have started, in any processes and on any chips of the server, and then runs for its duration.
#pragma once

#include "streams.h"

#define PEERS_TAG 0xC011

struct task peers_task(uint64_t word);
// Call this once the task has been queued to end at `end`.
int peers_await(const struct chip *chip, uint64_t end, struct task task);
