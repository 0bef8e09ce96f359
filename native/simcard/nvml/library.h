// What the files of libnvidia-ml.so.1 share.
#pragma once

#include "core/faults.h"
#include "nvml.h"

#include <string.h>

#define NO_INSTANCE UINT32_MAX

// The GPUs that the first nvmlInit found. A GPU's number here is its index.
extern struct view visible;

int check_call(bool arguments_valid);
// Checks the arguments and waits for the GPU to answer: the start of nearly every call.
int reach(nvml_device device, bool arguments_valid);
// The same for the few calls that take a MIG device too.
int reach_either(nvml_device device, bool arguments_valid);
struct nvml_engines instance_engines(const struct chip *part);

static inline int require_root(void) {
    return is_privileged() ? NVML_SUCCESS : NVML_NO_PERMISSION;
}

static inline int require(const char *feature) {
    return server_has(feature) ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

static inline int give_text(const char *text, char *buffer, unsigned size) {
    if (strlen(text) >= size)
        return NVML_INSUFFICIENT_SIZE;
    strcpy(buffer, text);
    return NVML_SUCCESS;
}
