#pragma once

#include "json.h"

/*
 * Applies a CDI spec with one device to an OCI config, or fails with the cause.
 *
 * The result is that of the CDI library, but every edit first removes its like, so a config that
 * an engine with CDI has already edited stays as it is.
 */
void cdi_apply(const char *spec_path, struct json *config);
