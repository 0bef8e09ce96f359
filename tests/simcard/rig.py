"""Runs the simulated libraries in child processes, since a loaded library never goes away."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
import time
import traceback
from multiprocessing import Pipe

import pytest

from kubexpu.sandbox import cards

MIB = 1 << 20
GIB = 1 << 30
MILLISECOND = 1_000_000
HOUR = 3_600_000 * MILLISECOND

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs device nodes or namespaces")


class Host:
    """A staging directory with one simulated server installed."""

    def __init__(self, directory, model, *, plain=True, seed="test"):
        self.server = cards.server(model)
        self.root = directory / "root"
        self.state = directory / "state"
        cards.install(self.server, self.root, self.state, seed=seed, plain=plain)
        self.library_dirs = cards.library_dirs(self.server, self.root)

    def library(self, name):
        return Library(next(path for d in self.library_dirs if (path := d / name).exists()))

    def run(self, tool, *arguments, **options):
        (program,) = self.root.rglob(tool)
        options.setdefault("env", {"LD_LIBRARY_PATH": ":".join(map(str, self.library_dirs))})
        options.setdefault("input", "")
        return subprocess.run([program, *arguments], capture_output=True, text=True, **options)

    def output(self, tool, *arguments):
        result = self.run(tool, *arguments)
        assert result.returncode == 0, result
        return result.stdout

    def keep_nodes(self, *names):
        """Leaves only these chips' nodes, as in a container."""
        for node in (self.root / "dev").iterdir():
            if node.name[-1].isdigit() and node.name not in names:
                node.unlink()

    def processes(self, chip=0):
        return cards.accounts(self.state)[chip].processes


class Library:
    """Calls C functions with 64-bit integers, which also serve for narrower ones and pointers."""

    def __init__(self, path):
        self.handle = ctypes.CDLL(str(path))

    def __getattr__(self, name):
        function = getattr(self.handle, name)
        return lambda *arguments: function(*map(_widen, arguments))

    def get(self, name, *arguments, kind=ctypes.c_uint64):
        """Makes a call that must succeed, and returns what it wrote to the argument `...`."""
        output = kind()
        filled = [ctypes.byref(output) if each is ... else each for each in arguments]
        assert getattr(self, name)(*filled) == 0, name
        return getattr(output, "value", output)


def _widen(argument):
    return ctypes.c_uint64(argument) if isinstance(argument, int) else argument


def scratch():
    """An output argument whose value does not matter."""
    return ctypes.create_string_buffer(1024)


@contextlib.contextmanager
def background(function, then=None):
    """Runs `function` in a child, which stays alive. Yields its pid and the function's result.

    With `then`, the result stays in the child, which goes on to pass it to that.
    """
    ours, theirs = Pipe()
    pid = os.fork()
    if pid == 0:
        try:
            ours.close()
            try:
                result = function()
                theirs.send((None if then else result, None))
                if then:
                    then(result)
            except BaseException:
                theirs.send((None, traceback.format_exc()))
            theirs.recv()
        finally:
            os._exit(0)
    theirs.close()
    try:
        result, failure = ours.recv()
        if failure:
            pytest.fail(failure, pytrace=False)
        yield pid, result
    finally:
        ours.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def in_child(function):
    with background(function) as (_, result):
        return result


def isolated(test):
    """Runs a whole test in a child."""

    @functools.wraps(test)
    def run(**fixtures):
        in_child(lambda: test(**fixtures))

    return run


def wait_until(condition):
    while not (result := condition()):
        time.sleep(0.005)
    return result
