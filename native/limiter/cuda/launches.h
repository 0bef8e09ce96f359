#pragma once

#include "compute/launch.h"

extern const struct runtime CUDA_RUNTIME;

#define LEGACY_STREAM_HANDLE ((void *)1)
#define THREAD_STREAM_HANDLE ((void *)2)

/* The stream that a handle stands for, in a call's plain form and in its per-thread form. */
#define MEANT_STREAM(handle) (handle)
#define MEANT_STREAM_ptsz(handle) ((handle) ? (handle) : THREAD_STREAM_HANDLE)
