/* The host's directories that the wrapper reads. The engine's environment can move each. */
#pragma once

#include <stdlib.h>

static inline const char *place(const char *variable, const char *otherwise) {
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}

static inline const char *settings_directory(void) {
    return place("KUBEXPU_SETTINGS_DIR", "/etc/kubexpu");
}

static inline const char *state_directory(void) {
    return place("KUBEXPU_STATE_DIR", "/var/lib/kubexpu");
}

static inline const char *cdi_directory(void) {
    return place("KUBEXPU_CDI_DIR", "/var/run/cdi");
}
