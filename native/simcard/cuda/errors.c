#include "library.h"

const struct error_codes errors = {
    .bad_argument = CUDA_ERROR_INVALID_VALUE,
    .bad_handle = CUDA_ERROR_INVALID_HANDLE,
    .no_context = CUDA_ERROR_INVALID_CONTEXT,
    .out_of_memory = CUDA_ERROR_OUT_OF_MEMORY,
    .chip_occupied = CUDA_ERROR_DEVICE_UNAVAILABLE,
    .chip_lost = CUDA_ERROR_LAUNCH_FAILED,
    .not_ready = CUDA_ERROR_NOT_READY,
    .timed_out = CUDA_ERROR_NOT_READY,
    .not_supported = CUDA_ERROR_NOT_SUPPORTED,
    .bad_timestamp = CUDA_ERROR_INVALID_HANDLE,
    .already_capturing = CUDA_ERROR_ILLEGAL_STATE,
    .not_capturing = CUDA_ERROR_ILLEGAL_STATE,
    .capturing_stream = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
    .unsafe_during_capture = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
    .capture_invalidated = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
    .capture_merge = CUDA_ERROR_STREAM_CAPTURE_MERGE,
    .capture_unmatched = CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
    .capture_unjoined = CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
    .capture_isolation = CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
    .capture_implicit = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
    .capture_wrong_thread = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
    .captured_event = CUDA_ERROR_CAPTURED_EVENT,
};

#define DESCRIBE(name, code, text) [code] = {"CUDA_ERROR_" #name, text},
static const struct {
    const char *name, *text;
} descriptions[] = {[CUDA_SUCCESS] = {"CUDA_SUCCESS", "no error"}, CUDA_ERRORS(DESCRIBE)};

EXPORT int cuGetErrorName(unsigned error, const char **name) {
    TRY(check(name));
    *name = error < LENGTH(descriptions) ? descriptions[error].name : NULL;
    return check(*name);
}

EXPORT int cuGetErrorString(unsigned error, const char **text) {
    TRY(check(text));
    *text = error < LENGTH(descriptions) ? descriptions[error].text : NULL;
    return check(*text);
}
