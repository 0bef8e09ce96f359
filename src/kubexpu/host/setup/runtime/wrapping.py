"""Decides under which name kubexpu-runtime stands in front of each runtime."""

import itertools
import posixpath
import re

from kubexpu.host.engines.model import ConfigError, Configuration, Handler
from kubexpu.host.engines.processes import PROGRAM_DIRS
from kubexpu.host.setup.machine import STATE_DIR
from kubexpu.model.chips import Vendor
from kubexpu.vendors.hostfiles import HostFiles

WRAPPER = f"{STATE_DIR}/bin/kubexpu-runtime"
"""The agent keeps this same file up to date, so it always understands the agent's specs."""
SETTINGS_DIR = "/etc/kubexpu"
CLASSES = tuple(vendor.value for vendor in Vendor)
"""The handlers that the vendors' RuntimeClasses name."""


def vendor_of(binary: str | None) -> Vendor | None:
    return next((each for each in Vendor if each in posixpath.basename(binary or "")), None)


def is_wrapper(binary: str | None) -> bool:
    return posixpath.basename(binary or "").startswith(posixpath.basename(WRAPPER))


def to_wrap(configuration: Configuration) -> list[Handler]:
    """Those that pods with cards use, and those through which a pod could help itself."""
    names = (configuration.default, "runc", *CLASSES)
    return [
        handler
        for handler in configuration.handlers.values()
        if handler.is_like_runc and (handler.name in names or vendor_of(handler.binary))
    ]


def check_default(path: str, configuration: Configuration) -> None:
    """The engine would not start, and which one was meant is not ours to guess."""
    default, known = configuration.default, (*configuration.handlers, "runc", *CLASSES)
    # Docker also takes the name of a shim.
    if default not in known and not default.startswith("io.containerd."):
        names = ", ".join(configuration.handlers)
        raise ConfigError(
            path, f"the default runtime {default!r} is none of those defined: {names}"
        )


class Wrapping:
    """With no `host`, the file is for another machine, whose programs are taken on trust."""

    def __init__(self, host: HostFiles | None, notes: list[str]) -> None:
        self._host = host
        self._notes = notes
        self.links: set[str] = set()
        self.next_files: dict[str, str] = {}

    def in_front_of(self, binary: str | None) -> str:
        if binary and is_wrapper(binary):
            if binary.startswith(f"{WRAPPER}-"):
                self.links.add(binary)
            return binary
        if binary is None or binary == "runc":
            return WRAPPER
        if vendor_of(binary) and not self._exists(binary):
            self._notes.append(f"{binary} does not exist, so runc takes its place")
            return WRAPPER
        name = vendor_of(binary) or re.sub(r"[^\w.-]", "_", posixpath.basename(binary))
        suffixes = (f"-{name}-{n}" if n > 1 else f"-{name}" for n in itertools.count(1))
        suffix = next(each for each in suffixes if self._next_of(each) in ("", binary))
        self.links.add(WRAPPER + suffix)
        self.next_files[f"{SETTINGS_DIR}/next-runtime{suffix}"] = f"{binary}\n"
        return WRAPPER + suffix

    def _next_of(self, suffix: str) -> str:
        path = f"{SETTINGS_DIR}/next-runtime{suffix}"
        return self.next_files.get(path, self._host.text(path) if self._host else "").strip()

    def _exists(self, binary: str) -> bool:
        if self._host is None:
            return True
        if "/" in binary:
            return self._host.exists(binary)
        return self._host.find(binary, PROGRAM_DIRS) is not None
