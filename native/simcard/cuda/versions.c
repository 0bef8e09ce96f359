// The calls that work before cuInit, and with no GPU at all.
#include "library.h"
#include "lookup.h"

#define NEWEST_VERSION 13000
#define WANTS_PER_THREAD 2

static int driver_version(void) {
    return server_find("nvidia") ? server.cuda_version : NEWEST_VERSION;
}

EXPORT int cuDriverGetVersion(int *version) {
    TRY(check(version));
    *version = driver_version();
    return CUDA_SUCCESS;
}

EXPORT int cuGetProcAddress_v2(const char *name, any_call **call, int version, uint64_t flags,
                               enum lookup_status *status) {
    TRY(check(name && call && version <= driver_version() && flags <= WANTS_PER_THREAD));
    enum lookup_status found = look_up(name, version, flags == WANTS_PER_THREAD, call);
    if (status)
        *status = found;
    return CUDA_SUCCESS;
}

EXPORT int cuGetProcAddress(const char *name, any_call **call, int version, uint64_t flags) {
    TRY(cuGetProcAddress_v2(name, call, version, flags, NULL));
    return *call ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// The tables are private to NVIDIA. Without them its runtime, cudart, does not start.
EXPORT int cuGetExportTable(const void **table UNUSED, const void *id UNUSED) {
    return CUDA_ERROR_NOT_SUPPORTED;
}
