"""Asks cuGetProcAddress for each `[name, version, flags]` on standard input.

Prints, for each, the file and the offset of the function that it gave, or null.
"""

import ctypes
import json
import sys

libc, cuda = ctypes.CDLL(None), ctypes.CDLL("libcuda.so.1")


class Place(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("rest", ctypes.c_size_t * 2))


def look_up(name, version, flags):
    function, place = ctypes.c_void_p(), Place()
    cuda.cuGetProcAddress_v2(
        name.encode(), ctypes.byref(function), version, ctypes.c_uint64(flags), None
    )
    if not libc.dladdr(function, ctypes.byref(place)):
        return None
    return place.file.decode(), function.value - place.base


print(json.dumps([look_up(*question) for question in json.load(sys.stdin)]))
