"""Is the kernel module loaded, and if not, why?"""

import os
from collections.abc import Iterator

import pynvml

from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Finding, Step, judged
from kubexpu.host.drivers import ASCEND_INFO
from kubexpu.model.chips import Vendor

DCMI_CANNOT_OPEN, DCMI_OCCUPIED = -8005, -8020
CONTROL_NODES = {Vendor.NVIDIA: "/dev/nvidiactl", Vendor.ASCEND: "/dev/davinci_manager"}

_MODULES = {Vendor.NVIDIA: "nvidia", Vendor.ASCEND: "drv_pcie_host"}
_NOT_LOADED = (pynvml.NVML_ERROR_DRIVER_NOT_LOADED, DCMI_CANNOT_OPEN)
_OF_LATER_LAYERS = (
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
    pynvml.NVML_ERROR_NO_PERMISSION,
    DCMI_OCCUPIED,
)


def check(node: Node) -> Step:
    findings: list[Finding] = []
    for vendor in node.vendors:
        if not is_loaded(node, vendor):
            findings += _why_not_loaded(node, vendor)
        else:
            findings += _refusal(node, vendor)
    kernel = node.kernel
    headers = ", without headers" if kernel.lacks_headers else ", with headers"
    return judged(Layer.MODULE, findings, kernel.release and f"kernel {kernel.release}{headers}")


def is_loaded(node: Node, vendor: Vendor) -> bool:
    """The driver's answer counts most: modules change their names, and may be built in."""
    answer = node.answers[vendor]
    if answer.chips or _MODULES[vendor] in node.kernel.loaded:
        return True
    refused = answer.code in _NOT_LOADED and not is_shut(node, vendor)
    return node.host.exists(CONTROL_NODES[vendor]) and not refused


def is_shut(node: Node, vendor: Vendor) -> bool:
    """Whether this user may not open the driver's device."""
    path = CONTROL_NODES[vendor]
    return node.host.exists(path) and not os.access(node.host.locate(path), os.R_OK | os.W_OK)


def _refusal(node: Node, vendor: Vendor) -> list[Finding]:
    answer = node.answers[vendor]
    if not answer.error or answer.blames != "driver":
        return []
    if answer.code in _OF_LATER_LAYERS or is_shut(node, vendor):
        return []
    kind = "N19" if answer.code == DCMI_CANNOT_OPEN else "driver-fails"
    return found(kind, f"the {vendor} driver: {answer.error}", *_missing_node(node, vendor))


def _why_not_loaded(node: Node, vendor: Vendor) -> list[Finding]:
    kernel, answer = node.kernel, node.answers[vendor]
    evidence = [*_missing_node(node, vendor), *([answer.error] if answer.error else [])]
    obstacles = dict(_obstacles(node, vendor))
    evidence += obstacles
    fix = " ".join(filter(None, obstacles.values()))
    if vendor is Vendor.NVIDIA:
        kind = "N1" if vendor in node.libraries or kernel.has_module("nvidia.*") else "no-driver"
        return found(kind, *evidence, fix=f"{fix} Then reboot." if fix and kind == "N1" else None)
    if kernel.has_module("drv_vascend") and not kernel.has_module("mdev"):
        return found("N27", f"{kernel.directory} has drv_vascend, and no mdev", *evidence)
    if kernel.lacks_headers and not kernel.has_module(_MODULES[vendor]):
        return found("N26", *evidence)
    installed = vendor in node.libraries or node.host.exists(ASCEND_INFO)
    return found("N19" if installed else "no-driver", *evidence)


def _missing_node(node: Node, vendor: Vendor) -> list[str]:
    path = CONTROL_NODES[vendor]
    return [] if node.host.exists(path) else [f"{path} does not exist"]


def _obstacles(node: Node, vendor: Vendor) -> Iterator[tuple[str, str]]:
    """Each with its remedy."""
    kernel = node.kernel
    if vendor is Vendor.NVIDIA and "nouveau" in kernel.loaded:
        yield "nouveau is loaded", "Blacklist nouveau, and rebuild the initial ramdisk."
    if kernel.release and not kernel.has_module(f"{_MODULES[vendor]}(-current|-open)*"):
        if kernel.lacks_headers:
            yield (
                f"{kernel.directory}/build holds no headers",
                f"Install linux-headers-{kernel.release} or kernel-devel-{kernel.release}.",
            )
        yield f"{kernel.directory} has no {_MODULES[vendor]} module", "Run `dkms autoinstall`."
    if kernel.secure_boot:
        yield "Secure Boot is on", "Sign the module with a key that is enrolled."
