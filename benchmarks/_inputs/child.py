"""Runs a command under caps on memory and CPU time, and tells what it took."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small one stands in between.
_LAUNCHER = """
import os, resource, sys
memory, seconds, *command = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_DATA, (int(memory) << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(seconds),) * 2)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Outcome(NamedTuple):
    status: int
    """Negative for a signal, such as the one that ends it at its cap on CPU time."""
    errors: str
    cpu_seconds: float
    peak_mib: float


def run_capped(command: Sequence[str], directory: Path, memory_mib: int, seconds: int) -> Outcome:
    result = subprocess.run(
        [sys.executable, "-IS", "-c", _LAUNCHER, str(memory_mib), str(seconds), *command],
        cwd=directory,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=True,
    )
    status, cpu_seconds, peak_kib = result.stdout.split()
    return Outcome(int(status), result.stderr, float(cpu_seconds), int(peak_kib) / 1024)
