"""The host that is set up: its files and its programs."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from kubexpu.errors import KubexpuError
from kubexpu.host.engines.processes import PROGRAM_DIRS
from kubexpu.vendors.ascend.installation import Installation
from kubexpu.vendors.hostfiles import HostFiles

STATE_DIR = "/var/lib/kubexpu"
SETUP_DIR = f"{STATE_DIR}/setup"
LOG = f"{SETUP_DIR}/log"

_TAIL_BYTES, _TAIL_LINES = 4096, 8


class Machine:
    """Under a root other than /, every program runs with that as its root, and sees no other."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.files = HostFiles(self.root)

    @property
    def kernel(self) -> str:
        return self.files.text("/proc/sys/kernel/osrelease") or os.uname().release

    @property
    def boot(self) -> str:
        return self.files.text("/proc/sys/kernel/random/boot_id")

    def program(self, name: str) -> str | None:
        return self.files.find(name, PROGRAM_DIRS)

    def spell(self, path: Path) -> str | None:
        """As the host spells it; None for a file that the host cannot see."""
        real = path.parent.resolve() / path.name
        return str("/" / real.relative_to(self.root)) if real.is_relative_to(self.root) else None

    def ask(self, *command: str, seconds: float = 120) -> tuple[bool, str]:
        """Whether a command that changes nothing succeeded, and all that it printed."""
        try:
            process = self._start(command, subprocess.PIPE)
        except KubexpuError as error:
            return False, str(error)
        with process:
            try:
                output, _ = process.communicate(b"", timeout=seconds)
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as error:
                os.killpg(process.pid, signal.SIGKILL)
                if isinstance(error, KeyboardInterrupt):
                    raise
                return False, f"{command[0]} gave no answer in {seconds:g} s"
        return process.returncode == 0, output.decode(errors="replace").strip()

    def run(self, command: Sequence[str], answers: str = "") -> None:
        """To its end, even after Ctrl-C or a lost terminal: no firmware may be half written."""
        with self.files.locate(LOG).open("a+b", buffering=0) as log:
            log.write(f"$ {shlex.join(command)}\n".encode())
            start = log.tell()
            process = self._start(command, log)
            try:
                process.communicate(answers.encode())
            finally:
                process.wait()
            log.seek(max(start, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]
        if process.returncode:
            failure = f"`{shlex.join(command)}` ended with status {process.returncode}"
            raise KubexpuError("\n  ".join((f"{failure}; all its output is in {LOG}", *tail)))

    def _start(self, command: Sequence[str], output: int | IO[bytes]) -> "subprocess.Popen[bytes]":
        proxies = {name: value for name, value in os.environ.items() if "_proxy" in name.lower()}
        settings = {"LC_ALL": "C", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        if command[0] == "npu-smi":  # Its installer leaves this to the login shell's profile.
            settings["LD_LIBRARY_PATH"] = ":".join(Installation(self.files).library_dirs())
        try:
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=self.root,
                env={"PATH": ":".join(PROGRAM_DIRS), **settings, **proxies},
                start_new_session=True,
                preexec_fn=None if self.root == Path("/") else lambda: os.chroot("."),
            )
        except OSError as error:
            raise KubexpuError(f"cannot run {command[0]}: {error.strerror}") from error
        except subprocess.SubprocessError as error:
            raise KubexpuError(f"only root can run {command[0]} in {self.root}") from error
