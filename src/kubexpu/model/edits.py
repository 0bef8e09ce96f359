"""What must be added to a container for it to reach its chips."""

from msgspec import Struct


class DeviceNode(Struct, frozen=True):
    path: str
    major: int
    minor: int


class DriverFile(Struct, frozen=True):
    """A file, directory or socket of the host, mounted read-only."""

    host_path: str
    container_path: str


class ContainerEdits(Struct, frozen=True, kw_only=True):
    devices: tuple[DeviceNode, ...] = ()
    files: tuple[DriverFile, ...] = ()
    library_dirs: tuple[str, ...] = ()
    """Directories of the container in which its loader must find the driver's libraries."""
    env: dict[str, str] = {}
