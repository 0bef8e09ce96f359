"""The device nodes that admit a process to a MIG instance."""

from kubexpu.model.edits import DeviceNode
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.nodes import needed_node

_MINORS = "/proc/driver/nvidia-caps/mig-minors"
# How the driver numbers that file, for a host whose /proc is out of sight.
_FIRST, _PER_INSTANCE, _PER_GPU = 3, 9, 135


def cap_minors(host: HostFiles, gpu_minor: int, instance: int, compute: int) -> list[int]:
    """The GPU instance's, and the compute instance's."""
    listed = dict(line.rpartition(" ")[::2] for line in host.text(_MINORS).splitlines())
    stem = f"gpu{gpu_minor}/gi{instance}"
    own = _FIRST + gpu_minor * _PER_GPU + instance * _PER_INSTANCE
    return [
        int(listed.get(f"{stem}/access", own)),
        int(listed.get(f"{stem}/ci{compute}/access", own + 1 + compute)),
    ]


def cap_path(minor: int) -> str:
    return f"/dev/nvidia-caps/nvidia-cap{minor}"


def cap_node(host: HostFiles, minor: int) -> DeviceNode:
    return needed_node(host, cap_path(minor), ("nvidia-caps",), minor)
