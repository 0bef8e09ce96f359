"""What the first process of a PID namespace must do: keep services running and reap orphans."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

RESTART_SECONDS = 1
RESTART_NOTICE = "restarting it"


def python_module(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]


def with_flags(*command: str, flags: Mapping[str, object]) -> list[str]:
    return [*command, *(f"--{name}={value}" for name, value in flags.items())]


class Supervisor:
    def __init__(self, logs: Path, held: Path | None = None) -> None:
        """A service stays down while `held` has a file of its name."""
        logs.mkdir(parents=True, exist_ok=True)
        self._logs = logs
        self._held = held
        self._running: dict[int, tuple[str, Sequence[str]]] = {}
        self._loop = asyncio.get_running_loop()
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)

    def start(self, name: str, command: Sequence[str]) -> None:
        if self._held and (self._held / name).exists():
            self._loop.call_later(RESTART_SECONDS, self.start, name, command)
            return
        log = str(self._logs / f"{name}.log")
        redirections = [
            (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        pid = os.posix_spawnp(
            command[0],
            list(command),
            os.environ,
            file_actions=redirections,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these; services must not.
        )
        self._running[pid] = (name, command)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if service := self._running.pop(pid, None):
                    code = os.waitstatus_to_exitcode(status)
                    print(f"{service[0]} ended with status {code}; {RESTART_NOTICE}", flush=True)
                    self._loop.call_later(RESTART_SECONDS, self.start, *service)
