/*
 * A vendor's runtime gives a container whichever chips its environment names, so behind one any
 * pod could help itself, and every CUDA image would.
 */
#pragma once

#include "json.h"

/* Whether kubelet asked for this container, and not a person with `docker run` or `ctr run`. */
bool is_of_a_pod(const struct json *config);

/* Has an unprivileged pod's variables name no chips. Says whether that changed anything. */
bool close_bypass(struct json *config);
