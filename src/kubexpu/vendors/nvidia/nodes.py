"""NVIDIA's device nodes. The kernel makes none: a host has one only once a program there has
asked for it, which the agent, from its container, does not."""

from kubexpu.model.edits import DeviceNode
from kubexpu.vendors.hostfiles import HostFiles

UVM = "/dev/nvidia-uvm"

# The names in /proc/devices. Older drivers register as nvidia-frontend.
_MAIN = ("nvidia", "nvidia-frontend")
_OPTIONAL = {
    UVM: (("nvidia-uvm",), 0),
    "/dev/nvidia-uvm-tools": (("nvidia-uvm",), 1),
    "/dev/nvidia-modeset": (("nvidia-modeset",), 254),
}
_CONTROL_MINOR = 255


def gpu_path(minor: int) -> str:
    return f"/dev/nvidia{minor}"


def gpu_node(host: HostFiles, minor: int) -> DeviceNode:
    return needed_node(host, gpu_path(minor), _MAIN, minor)


def common_nodes(host: HostFiles) -> list[DeviceNode]:
    """The control node, and those of the other kernel modules that are loaded."""
    optional = (_find(host, path, *numbering) for path, numbering in _OPTIONAL.items())
    return [needed_node(host, "/dev/nvidiactl", _MAIN, _CONTROL_MINOR), *filter(None, optional)]


def needed_node(host: HostFiles, path: str, drivers: tuple[str, ...], minor: int) -> DeviceNode:
    """Raises DriverError if the host has neither the node nor any of the kernel's `drivers`."""
    return _find(host, path, drivers, minor) or host.device_node(path)


def _find(host: HostFiles, path: str, drivers: tuple[str, ...], minor: int) -> DeviceNode | None:
    if host.exists(path):
        return host.device_node(path)
    for line in host.lines("/proc/devices"):
        major, _, driver = line.partition(" ")
        if driver in drivers:
            return DeviceNode(path, int(major), minor)
    return None
