// The one call of Huawei's safe C library, libc_sec.so, that the simulated tools use. Like the real
// tools, they do not start unless the driver's lib64/common is on the library path.
#pragma once

#include <stddef.h>

// Returns the length written. If the text does not fit, writes an empty one and returns -1.
__attribute__((format(printf, 3, 4))) int sprintf_s(char *text, size_t size, const char *format,
                                                    ...);
