"""A tenant that makes whichever driver calls it is sent, as ctypes programs and torch_npu do.

Each line in is `[function, argument...]`, and each line out `[code, output...]`. An argument is an
integer, a string, null for an output, or `{"bytes": hex}` for a structure, which `"returned"` makes
an output too and `"by_value"` passes whole. A function is a name in the library, an address, or one
of the actions below.
"""

import ctypes
import json
import os
import select
import sys

library = ctypes.CDLL(sys.argv[1])


def as_structure(buffer):
    class Whole(ctypes.Structure):
        _fields_ = (("content", type(buffer)),)

    return Whole.from_buffer(buffer)


def outputs(converted, arguments):
    for passed, sent in zip(converted, arguments, strict=True):
        if sent is None:
            yield passed[0]
        elif isinstance(sent, dict) and sent.get("returned"):
            yield {"bytes": passed.raw.hex()}


def convert(argument):
    if argument is None:
        return ctypes.pointer(ctypes.c_uint64())
    if isinstance(argument, dict):
        content = bytes.fromhex(argument["bytes"])
        buffer = ctypes.create_string_buffer(content, len(content))
        return as_structure(buffer) if argument.get("by_value") else buffer
    return argument.encode() if isinstance(argument, str) else ctypes.c_uint64(argument)


def call(function, *arguments):
    target = (
        library[function] if isinstance(function, str) else ctypes.CFUNCTYPE(ctypes.c_int)(function)
    )
    converted = [convert(argument) for argument in arguments]
    code = target(*converted)
    return [code, *outputs(converted, arguments)]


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


def become_child():
    """The child answers from now on. Its parent answers the `end_child`, and takes over again."""
    if child := os.fork():
        os.waitpid(child, 0)
    return [0]


def exec_again():
    os.execv(sys.executable, [sys.executable, "-IS", *sys.argv])


def close_descriptors():
    os.closerange(3, 1024)
    return [0]


def home_of(address):
    """The name of the library that holds the address."""
    found = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), found)
    return [0, found[0].decode().rpartition("/")[2]]


ACTIONS = {
    "become_child": become_child,
    "end_child": lambda: os._exit(0),
    "home": home_of,
    "fork": fork_and_linger,
    "exec": exec_again,
    "close": close_descriptors,
}

print("[0]", flush=True)
for line in sys.stdin:
    function, *arguments = json.loads(line)
    answer = ACTIONS[function](*arguments) if function in ACTIONS else call(function, *arguments)
    print(json.dumps(answer), flush=True)
