// Gives the chip to its tenants in turn. No thread does this: whoever next looks at the books
// works out what happened since they were last looked at.
#pragma once

#include "shared.h"

#define TIME_SLICE (2 * MILLISECOND)
// Utilisation is the busy share of the last whole window.
#define UTILIZATION_WINDOW (200 * MILLISECOND)

// Stamps the marks that the tenants' clocks pass, unless `marks` is null.
void run_until(struct books *books, uint64_t time, struct marks *marks);
// When a tenant's clock will reach `target` if nobody queues more and no peer is late, or `limit`
// if that is sooner. Spoils the books.
uint64_t forecast(struct books *books, int seat, uint64_t target, uint64_t limit);
