"""Runs another program, which on a sick host may never end."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

_MOST_BYTES = 256 * 1024


class Outcome(NamedTuple):
    status: int | None
    """None if it did not end in time."""
    output: str
    errors: str


def run_briefly(
    command: Sequence[str | Path], seconds: float, environment: Mapping[str, str] | None = None
) -> Outcome:
    # Unlike a pipe, a file need not be closed by a process that cannot be killed.
    with _memory_file() as output, _memory_file() as errors:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(127, "", f"{command[0]}: {error.strerror}")
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(1)
        return Outcome(status, _content(output), _content(errors))


def _memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("output"), "w+b")


def _content(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), _MOST_BYTES, 0).decode(errors="replace")
