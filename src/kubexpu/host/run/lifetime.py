"""Ties a directory to the processes of a run, with nothing that must survive to release it.

A run's processes inherit a lock, which the kernel drops with the last of them. Programs that
close their descriptors lose the lock, so they are also known by a mount that names the directory
or, where there is no mount namespace, by a variable that does.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path

RUN_VARIABLE = "KUBEXPU_RUN"

_LOCK_NAME = "in-use"
_LOWEST_DESCRIPTOR = 100  # Shell scripts reuse the low numbers without asking.
_POLL_SECONDS = 0.5
_LISTINGS = 3


def hold(directory: Path) -> None:
    """Keeps the directory in use by this process and all that it starts.

    The directory's name must be unique on the host.
    """
    with (directory / _LOCK_NAME).open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        fcntl.fcntl(lock, fcntl.F_DUPFD, _LOWEST_DESCRIPTOR)


def is_in_use(directory: Path) -> bool:
    try:
        with (directory / _LOCK_NAME).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return _is_named_by_a_process(directory)


def temporary_directory() -> Path:
    """A directory that goes when the last process of this run has, however it ends.

    Call it before anything starts a thread: it forks.
    """
    directory = Path(tempfile.mkdtemp(prefix="kubexpu-run-")).resolve()
    directory.chmod(0o755)  # The command may change its user.
    hold(directory)
    # The cleaner is a grandchild, or a command that waits for all its children would never end.
    if child := os.fork():
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
        return directory
    try:
        os.setsid()
        if not os.fork():
            _remove_when_unused(directory)
    finally:
        os._exit(0)


def _remove_when_unused(directory: Path) -> None:
    os.chdir("/")
    os.closerange(0, os.sysconf("SC_OPEN_MAX"))
    with (directory / _LOCK_NAME).open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
    while _is_named_by_a_process(directory):
        time.sleep(_POLL_SECONDS)
    shutil.rmtree(directory)


def _is_named_by_a_process(directory: Path) -> bool:
    name = os.fsencode(directory.name)
    seen: set[Path] = set()
    # A process may fork and end between the listing and its turn, so newcomers get a look too.
    for _ in range(_LISTINGS):
        processes = {entry for entry in Path("/proc").iterdir() if entry.name.isdecimal()} - seen
        if any(_names(process, name) for process in processes):
            return True
        seen |= processes
    return False


def _names(process: Path, name: bytes) -> bool:
    prefix = f"{RUN_VARIABLE}=".encode()
    try:
        return name in (process / "mountinfo").read_bytes() or any(
            variable.startswith(prefix) and name in variable
            for variable in (process / "environ").read_bytes().split(b"\0")
        )
    except OSError:
        return False
