"""Reads the host's files, which a process in a container sees under some other directory."""

import fnmatch
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from kubexpu.inputs import TooLarge, read_at_most, with_line_feeds
from kubexpu.model.edits import DeviceNode
from kubexpu.vendors.driver import DriverError

LARGEST_TEXT_BYTES = 16 * 1024**2

_MAX_LINKS = 40  # The kernel's own limit.


class HostFiles:
    """Strings are paths as the host spells them. A `Path` is one that this process can open."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def resolve(self, path: str) -> str:
        """Follows links as the host would: an absolute target starts at the host's root."""
        resolved, pending, links = "/", path.split("/"), 0
        while pending:
            step = posixpath.normpath(posixpath.join(resolved, pending.pop(0)))
            try:
                target = os.readlink(f"{self._root}{step}")  # noqa: PTH115 - a Path is slower.
            except OSError:
                resolved = step
                continue
            if (links := links + 1) > _MAX_LINKS:
                return posixpath.join(step, *pending)  # A loop, which nothing can open.
            if target.startswith("/"):
                resolved = "/"
            pending = target.split("/") + pending
        return resolved

    def locate(self, path: str) -> Path:
        return self._root / self.resolve(path)[1:]

    def exists(self, path: str) -> bool:
        # Unlike Path.exists, this answers for a directory that we may not enter.
        return os.access(self.locate(path), os.F_OK)

    def existing(self, paths: Iterable[str]) -> list[str]:
        return [path for path in dict.fromkeys(paths) if self.exists(path)]

    def find(self, name: str, directories: Iterable[str]) -> str | None:
        return next(filter(self.exists, (f"{place}/{name}" for place in directories)), None)

    def glob(self, directory: str, pattern: str) -> list[str]:
        try:
            names = [entry.name for entry in self.locate(directory).iterdir()]
        except OSError:
            return []
        return self.existing(f"{directory}/{n}" for n in sorted(fnmatch.filter(names, pattern)))

    def text(self, path: str) -> str:
        """Empty for a file that is absent, or that only root may read."""
        try:
            content = read_at_most(self.locate(path), LARGEST_TEXT_BYTES)
        except OSError:
            return ""
        except TooLarge as error:
            raise DriverError(f"{path}: {error}") from None
        return with_line_feeds(content.decode("utf-8-sig", errors="replace")).strip()

    def lines(self, path: str) -> list[str]:
        """The lines of a configuration file, less comments and blanks."""
        lines = (line.partition("#")[0].strip() for line in self.text(path).splitlines())
        return [line for line in lines if line]

    def settings(self, path: str) -> dict[str, str]:
        """A file of `key=value` lines."""
        pairs = (line.split("=", 1) for line in self.lines(path) if "=" in line)
        return {key.strip(): value.strip().strip("\"'") for key, value in pairs}

    def device_node(self, path: str) -> DeviceNode:
        try:
            number = self.locate(path).stat().st_rdev
        except OSError as error:
            raise DriverError(
                f"{path}: {error.strerror}; check that the driver's kernel modules are loaded"
            ) from error
        return DeviceNode(path, os.major(number), os.minor(number))

    def numa_node(self, pci_address: str | None) -> int | None:
        # The kernel writes -1 where it does not know.
        node = self.text(f"{pci_directory(pci_address)}/numa_node") if pci_address else ""
        return int(node) if node.isdecimal() else None


def pci_directory(address: str) -> str:
    return f"/sys/bus/pci/devices/{address}"


def pci_address(domain: int, bus: int, device: int, function: int) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"
