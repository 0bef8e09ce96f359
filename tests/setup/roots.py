"""A private root: a directory that stands for a host."""

import itertools
import os

from typer.testing import CliRunner

from kubexpu.cli.setup import app
from kubexpu.errors import KubexpuError, UsageError
from kubexpu.vendors.hostfiles import HostFiles


class Root:
    def __init__(self, directory):
        self.directory = directory
        self.host = HostFiles(directory)
        self._pids = itertools.count(100)
        directory.mkdir(exist_ok=True)

    def __truediv__(self, path):
        return self.directory / path.lstrip("/")

    def write(self, path, text, mode=0o644):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_bytes(text.encode() if isinstance(text, str) else text)
        (self / path).chmod(mode)
        return self / path

    def read(self, path):
        return (self / path).read_bytes().decode()

    def process(self, *arguments, executable=None, unit=None):
        """An entry in the root's /proc, behind which nothing runs."""
        home = f"/proc/{next(self._pids)}"
        self.write(f"{home}/cmdline", "\0".join(arguments) + "\0")
        if executable:
            (self / f"{home}/exe").symlink_to(executable)
        if unit:
            self.write(f"{home}/cgroup", f"0::/system.slice/{unit}.service\n")
        return self / home

    def program(self, name, script):
        """A stand-in, which first notes its call. It runs with the private root as its root."""
        note = 'echo "${0##*/} $*" >> /calls'
        return self.write(f"/usr/bin/{name}", f"#!/bin/bash\n{note}\n{script}\n", 0o755)

    def calls(self, *programs):
        lines = self.read("/calls").splitlines() if (self / "/calls").exists() else []
        return [line.strip() for line in lines if line.split()[0] in programs]

    def card(self, vendor, device, kind):
        home = f"/sys/bus/pci/devices/0000:{next(self._pids):02x}:00.0"
        for name, number in {"vendor": vendor, "device": device, "class": kind}.items():
            self.write(f"{home}/{name}", f"{number:#06x}\n")
        return self / home

    def reboot(self):
        self.write("/proc/sys/kernel/random/boot_id", f"boot-{next(self._pids)}\n")

    def files(self):
        found = (path for path in self.directory.rglob("*") if path.is_file())
        return {str(path): path.read_bytes() for path in found if path.name != "calls"}

    def setup(self, *arguments, answer="", status=0):
        """Runs the command, and returns all that it printed."""
        assert os.environ["KUBEXPU_HOST_ROOT"] == str(self.directory)
        result = CliRunner().invoke(app, list(map(str, arguments)), input=answer)
        output, code = result.output, result.exit_code
        if isinstance(result.exception, KubexpuError):
            output += str(result.exception)
            code = 2 if isinstance(result.exception, UsageError) else 1
        elif not isinstance(result.exception, SystemExit | None):
            raise result.exception
        assert code == status, output
        return output
