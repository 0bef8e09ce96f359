"""What must be added to a container for it to reach its chips."""

from msgspec import Struct

CLAIM_PATH = "/opt/kubexpu"
TABLE_IN_CLAIM = "ranks"
PRELOAD_PATH = "/etc/ld.so.preload"


def covered_limiter_path(mount_path: str) -> str | None:
    """Which of the limiter's two places a pod's own mount would cover, wholly or in part."""
    reserved = (CLAIM_PATH, PRELOAD_PATH)
    return next((each for each in reserved if f"{mount_path}/".startswith(f"{each}/")), None)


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
