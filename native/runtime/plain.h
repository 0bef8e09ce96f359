/*
 * Cards for `docker run` and `ctr run`, which name them in the vendors' variables. The program
 * /etc/kubexpu/plain-cards, which `kubexpu setup` writes, turns those into a CDI spec.
 */
#pragma once

#include "json.h"

/*
 * Says whether it changed the config. It leaves pods alone, and the variable of a vendor whose own
 * runtime is `next_runtime`.
 */
bool offer_cards(struct json *config, const char *bundle, const char *next_runtime);
