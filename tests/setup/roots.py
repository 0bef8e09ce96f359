"""A private root: a directory that stands for a host."""

import itertools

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
