#include "securec.h"
#include "core/basics.h"

#include <stdarg.h>
#include <stdio.h>

EXPORT int sprintf_s(char *text, size_t size, const char *format, ...) {
    if (!text || size == 0 || !format)
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, size, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < size)
        return length;
    text[0] = '\0';
    return -1;
}
