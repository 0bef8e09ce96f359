#pragma once

/*
 * Gives a container the cards that it has claimed, by rewriting its bundle's config.json.
 *
 * A claim is a mount whose source is `<state>/claims/<32 hex digits>`: of all that a device
 * plugin can return, only a mount reaches the runtime under every engine and cannot be forged
 * by an image. A bundle without one is left as it is.
 */
void apply_claims(const char *bundle);
