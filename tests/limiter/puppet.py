"""A tenant that makes whichever driver calls it is sent, as ctypes programs and torch_npu do.

Each line in is `[function, argument...]`, and each line out `[code, output...]`. An argument is an
integer, a string, null for an output, or `{"bytes": hex}` for a structure. A function is a name in
the library, an address, or one of the actions below.
"""

import ctypes
import json
import os
import select
import sys

library = ctypes.CDLL(sys.argv[1])


def convert(argument):
    if argument is None:
        return ctypes.pointer(ctypes.c_uint64())
    if isinstance(argument, dict):
        return ctypes.create_string_buffer(bytes.fromhex(argument["bytes"]))
    return argument.encode() if isinstance(argument, str) else ctypes.c_uint64(argument)


def call(function, *arguments):
    target = (
        library[function] if isinstance(function, str) else ctypes.CFUNCTYPE(ctypes.c_int)(function)
    )
    converted = [convert(argument) for argument in arguments]
    code = target(*converted)
    return [code, *(out[0] for out, sent in zip(converted, arguments, strict=True) if sent is None)]


def fork_and_linger():
    """The child has no memory of its own, and lives until the test closes the pipe."""
    ready, announce = os.pipe()
    if os.fork() == 0:
        os.write(announce, b".")
        waiting = select.poll()
        waiting.register(0, 0)
        waiting.poll()
        os._exit(0)
    os.read(ready, 1)
    return [0]


def exec_again():
    os.execv(sys.executable, [sys.executable, "-IS", *sys.argv])


def close_descriptors():
    os.closerange(3, 1024)
    return [0]


ACTIONS = {"fork": fork_and_linger, "exec": exec_again, "close": close_descriptors}

print("[0]", flush=True)
for line in sys.stdin:
    function, *arguments = json.loads(line)
    answer = ACTIONS[function]() if function in ACTIONS else call(function, *arguments)
    print(json.dumps(answer), flush=True)
