/* Pools give memory back when the program waits, and a sibling process may be waiting for it. */
#include "core/pools.h"
#include "cuda.h"

#define LIBRARY CUDA

#define WAITER(function, version, parameters, arguments)                                           \
    AFTER(function, version, parameters, arguments, (pools_review(false), graphs_review(true)))

// clang-format off
WAITER(cuStreamSynchronize, 2000, (void *stream), (stream))
WAITER(cuStreamSynchronize_ptsz, 7000, (void *stream), (stream))
WAITER(cuEventSynchronize, 2000, (void *event), (event))
WAITER(cuCtxSynchronize, 2000, (void), ())
WAITER(cuCtxSynchronize_v2, 13000, (void *context), (context))
// clang-format on
