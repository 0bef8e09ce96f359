"""A container engine, and what its files add up to."""

import enum
import re
from dataclasses import dataclass, field

from kubexpu.errors import KubexpuError

Version = tuple[int, ...]

RUNC_SHIM = "io.containerd.runc.v2"
LEGACY_SHIM = "io.containerd.runtime.v1.linux"
OCI = "oci"
"""The shim of a Docker or CRI-O handler that is a program like runc."""


class Kind(enum.StrEnum):
    CONTAINERD = "containerd"
    DOCKER = "docker"
    CRIO = "crio"


class ConfigError(KubexpuError):
    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")
        self.path = path
        self.line = line


@dataclass(frozen=True, kw_only=True)
class Engine:
    """Paths are as the host spells them."""

    kind: Kind
    config: str
    socket: str = ""
    unit: str = ""
    """The systemd service that runs it."""
    program: str | None = None
    arguments: tuple[str, ...] = ()
    running: bool = False
    distribution: str = ""
    """`k3s` or `rke2`, which write `config` anew at each start."""
    version: Version | None = None
    """Only the program can say, so finding an engine leaves it open."""


@dataclass(frozen=True, kw_only=True)
class Handler:
    """What a RuntimeClass, or Docker's `--runtime`, can name."""

    name: str
    binary: str | None = None
    """None where the engine's own choice stands."""
    shim: str = OCI
    systemd_cgroup: bool | None = None
    """None where nothing says. To containerd and Docker that means cgroupfs."""
    file: str | None = None
    """The last file with a say in it; None for one that is built in."""

    @property
    def cgroup_driver(self) -> str:
        return "systemd" if self.systemd_cgroup else "cgroupfs"

    @property
    def is_like_runc(self) -> bool:
        """Unlike a virtual machine or gVisor, in which the host's devices mean nothing."""
        if (self.binary or "").rpartition("/")[2].startswith(("runsc", "kata-")):
            return False
        return self.shim in ("", OCI, LEGACY_SHIM) or self.shim.startswith("io.containerd.runc.")


@dataclass(frozen=True, kw_only=True)
class Configuration:
    files: tuple[str, ...]
    """Those that exist, in the order of reading."""
    default: str
    handlers: dict[str, Handler] = field(default_factory=dict)
    cdi: bool = False
    cri_disabled_in: str | None = None
    ignored: tuple[str, ...] = ()
    """A sentence for each thing that is written down and has no effect."""

    @property
    def default_handler(self) -> Handler | None:
        """None where the default names none of them."""
        return self.handlers.get(self.default)


def parse_version(text: str) -> Version | None:
    """From what a program prints for `--version`."""
    found = re.search(r"(?<![\w.])v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})", text)
    return tuple(map(int, found.groups())) if found else None
