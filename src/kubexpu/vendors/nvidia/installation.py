"""Where the NVIDIA driver's files lie on a host, and the names a container needs them under."""

import platform
import posixpath

from kubexpu.model.edits import DriverFile
from kubexpu.vendors.hostfiles import HostFiles

NVML = "libnvidia-ml.so.1"
_CUDA = "libcuda.so.1"
OPERATOR_ROOT = "/run/nvidia/driver"
"""Where GPU Operator's container shows its files."""

_PROGRAM_DIRS = ("/usr/bin", "/usr/local/bin", "/usr/sbin", "/usr/local/nvidia/bin")
_PROGRAMS = (
    "nvidia-smi",
    "nvidia-debugdump",
    "nvidia-persistenced",
    "nvidia-cuda-mps-control",
    "nvidia-cuda-mps-server",
    "nvidia-imex",
    "nvidia-imex-ctl",
)
_ALSO_ASKED_AS = {
    _CUDA: "libcuda.so",  # Compilers that run in the container, such as Triton's, link with -lcuda.
    "libnvidia-opticalflow.so.1": "libnvidia-opticalflow.so",
}
"""Not libGLX_indirect.so.0: Mesa's package owns it, and cannot be installed under a mount."""
_SOCKETS = ("nvidia-persistenced/socket", "nvidia-fabricmanager/socket")


class _ContainedDriver(HostFiles):
    """The host's files, with those of a driver's container laid over them."""

    def __init__(self, host: HostFiles) -> None:
        super().__init__(host.locate("/"))
        self._inner = HostFiles(host.locate(OPERATOR_ROOT))

    def resolve(self, path: str) -> str:
        path = path.removeprefix(OPERATOR_ROOT)
        if path.startswith(("/sys/", "/proc/")) or not self._inner.exists(path):
            return super().resolve(path)
        return OPERATOR_ROOT + self._inner.resolve(path)


def with_driver(host: HostFiles) -> HostFiles:
    """The files among which the driver is found. The host's own comes before GPU Operator's."""
    if not host.exists(OPERATOR_ROOT) or host.find(NVML, search_path(host)):
        return host
    return _ContainedDriver(host)


def search_path(host: HostFiles) -> list[str]:
    """The host's library directories. 64-bit ones come first: drivers ship 32-bit twins."""
    usual = [f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64", "/usr/local/nvidia/lib64"]
    configured = [
        line.rstrip("/")
        for path in ("/etc/ld.so.conf", *host.glob("/etc/ld.so.conf.d", "*.conf"))
        for line in host.lines(path)
        if line.startswith("/")
    ]
    return host.existing((*usual, *configured, "/usr/lib"))


def installed_version(host: HostFiles) -> str | None:
    """From the library's file name, since the NVML that a process loaded outlives an upgrade."""
    library = host.find(NVML, search_path(host))
    version = host.resolve(library).rpartition(".so.")[2] if library else ""
    return version if "." in version else None


def driver_libraries(host: HostFiles, version: str) -> list[DriverFile]:
    """Each library under every name that the host has for it.

    Programs ask for the SONAME, which on the host is a link, and nothing makes links in a
    container. So the file is mounted there once more.
    """
    sources = {}
    for directory in _library_dirs(host):
        for path in host.glob(directory, "lib*.so*"):
            source = host.resolve(path)
            if source.endswith(f".so.{version}") or "/libnvidia-nvvm70.so" in source:
                sources[path] = source
        for soname, other in _ALSO_ASKED_AS.items():
            if library := sources.get(f"{directory}/{soname}"):
                sources[f"{directory}/{other}"] = library
    return [_mount(host, source, target) for target, source in sorted(sources.items())]


def find_program(host: HostFiles, name: str) -> str | None:
    return host.find(name, _PROGRAM_DIRS)


def other_driver_files(host: HostFiles, version: str) -> list[DriverFile]:
    programs = [
        _mount(host, path, f"/usr/bin/{name}")
        for name in _PROGRAMS
        if (path := find_program(host, name))
    ]
    sockets = filter(None, (host.find(name, ("/run", "/var/run")) for name in _SOCKETS))
    return programs + [_mount(host, path, path) for path in (*sockets, *_firmware(host, version))]


def _firmware(host: HostFiles, version: str) -> list[str]:
    """From every place in which the kernel looks."""
    custom, release = host.text("/sys/module/firmware_class/parameters/path"), platform.release()
    usual = (
        f"/lib/firmware{each}" for each in (f"/updates/{release}", "/updates", f"/{release}", "")
    )
    # A driver's container is searched as a root of its own, and so at the usual places.
    places = [custom.rstrip("/")] if custom.startswith("/") and OPERATOR_ROOT not in custom else []
    return [
        path
        for place in dict.fromkeys((*places, *usual))
        for path in host.glob(f"{place}/nvidia/{version}", "gsp*.bin")
    ]


def _mount(host: HostFiles, source: str, target: str) -> DriverFile:
    if isinstance(host, _ContainedDriver):
        return DriverFile(host.resolve(source), target.removeprefix(OPERATOR_ROOT))
    return DriverFile(source, target)


def _library_dirs(host: HostFiles) -> list[str]:
    # Debian keeps links in the system's directory, and the files in one of the driver's own.
    places = search_path(host)
    links = [path for name in (NVML, _CUDA) if (path := host.find(name, places))]
    directories = [posixpath.dirname(path) for path in (*links, *map(host.resolve, links))]
    directories = [host.resolve(directory) for directory in directories]
    return host.existing((*directories, *(f"{directory}/vdpau" for directory in directories)))
