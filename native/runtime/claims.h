#pragma once

#include "json.h"

/*
 * Gives a container the cards that it has claimed, and says whether it has claimed any.
 *
 * A claim is a mount whose source is `<state>/claims/<32 hex digits>`: of all that a device
 * plugin can return, only a mount reaches the runtime under every engine and cannot be forged
 * by an image.
 */
bool apply_claims(struct json *config);
