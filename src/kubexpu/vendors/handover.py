"""Has the agent let go of the vendors' drivers, which cannot be upgraded while they are open.

Both sides hold file locks, so whichever dies, and at a reboot, nothing stale stays behind.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from kubexpu.errors import KubexpuError

WANTED = "driver-wanted"
IN_USE = "driver-in-use"


@contextmanager
def driver_released(state_dir: Path, seconds: float = 60) -> Iterator[None]:
    """Within it no agent has a driver loaded. Afterwards the agent takes up what is installed."""
    obstacles = {
        WANTED: "another program is changing the driver",
        IN_USE: "the agent has not let go of the driver; a call to a chip may hang",
    }
    deadline = time.monotonic() + seconds
    state_dir.mkdir(parents=True, exist_ok=True)
    with ExitStack() as locks:
        for name, obstacle in obstacles.items():
            while not (lock := _try_lock(state_dir / name, fcntl.LOCK_EX)):
                if time.monotonic() > deadline:
                    raise KubexpuError(f"after {seconds:g} s, {obstacle}")
                time.sleep(0.1)
            locks.enter_context(lock)
        yield


def is_wanted(state_dir: Path) -> bool:
    """Either lock counts: a program may outlive the one that asked for it."""
    return _is_taken(state_dir / WANTED) or _is_taken(state_dir / IN_USE)


def claim_driver(state_dir: Path) -> BinaryIO | None:
    """A file to keep open while a driver is loaded; None if none may be loaded now."""
    state_dir.mkdir(parents=True, exist_ok=True)
    return None if is_wanted(state_dir) else _try_lock(state_dir / IN_USE, fcntl.LOCK_SH)


def _is_taken(path: Path) -> bool:
    try:
        lock = _try_lock(path, fcntl.LOCK_SH)
    except OSError:  # Nobody holds a file that cannot be made.
        return False
    if lock:
        lock.close()
    return lock is None


def _try_lock(path: Path, kind: int) -> BinaryIO | None:
    # Whoever can open the file can lock it, and so take the node's cards out of service.
    file = open(path, "ab", buffering=0, opener=_privately)  # noqa: SIM115
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
