"""Do module, libraries, firmware and Fabric Manager belong together?"""

import re
from collections.abc import Iterator

import pynvml

from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Finding, Step, judged
from kubexpu.host.drivers import (
    ASCEND_INFO,
    NVIDIA_MODULE_INFO,
    NVIDIA_VERSION,
    RUN_FILE_TRACE,
    ascend_info,
    nvidia_module_version,
)
from kubexpu.host.pci import has_nvswitch
from kubexpu.host.versions import disagreement
from kubexpu.model.chips import Vendor
from kubexpu.vendors.nvidia.installation import installed_version

_DRIVER_PACKAGE = r"nvidia-(?:driver|utils|dkms|kernel-dkms)(?:-\d+)?(?:-server)?(?:-open)?"
_FABRIC_PACKAGE = r"nvidia-fabricmanager(?:-\d+)?"


def check(node: Node) -> Step:
    versions = known_versions(node)
    findings: list[Finding] = []
    if Vendor.NVIDIA in node.vendors:
        findings += _nvidia(node, versions.get("nvidia module"), versions.get("nvidia driver"))
    if Vendor.ASCEND in node.vendors:
        findings += _ascend(node)
    detail = ", ".join(f"{name} {version}" for name, version in versions.items())
    return judged(Layer.VERSIONS, findings, detail)


def known_versions(node: Node) -> dict[str, str]:
    versions = {
        "nvidia module": nvidia_module_version(node.host),
        "nvidia driver": installed_version(node.nvidia_files),
        "ascend driver": ascend_info(node.host, "driver").get("Version"),
        "ascend firmware": ascend_info(node.host, "firmware").get("Version"),
    }
    return {name: version for name, version in versions.items() if version}


def _nvidia(node: Node, module: str | None, libraries: str | None) -> Iterator[Finding]:
    answer = node.answers[Vendor.NVIDIA]
    if module and libraries and module != libraries:
        yield from found("N2", f"{NVIDIA_MODULE_INFO} has {module}, and the libraries {libraries}")
    elif answer.code == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        yield from found("N2", str(answer.error))

    packages = _packages(node, _DRIVER_PACKAGE)
    sources = [f"the package {name} is at {version}" for name, version in packages.items()]
    if packages and node.host.exists(RUN_FILE_TRACE):
        yield from found("N15", f"{RUN_FILE_TRACE} is from a .run installer", *sources)
    elif len(set(packages.values())) > 1:
        yield from found("N15", *sources)

    if has_nvswitch(node.host):
        yield from found("N13", *_fabric_troubles(node, module or libraries))


def _fabric_troubles(node: Node, driver: str | None) -> Iterator[str]:
    if node.processes and not node.named("nv-fabricmanager"):
        yield "the bus has an NVSwitch, and nv-fabricmanager does not run"
    for name, version in _packages(node, _FABRIC_PACKAGE).items():
        if driver and version != driver:
            yield f"the package {name} is at {version}, and the driver at {driver}"


def _packages(node: Node, names: str) -> dict[str, str]:
    """Debian's and Ubuntu's, less those that only lead to a newer one."""
    return {
        name[1]: version[1]
        for entry in node.host.text("/var/lib/dpkg/status").split("\n\n")
        if (name := re.match(rf"Package: ({names})\n", entry))
        and "\nStatus: install ok installed" in entry.replace("hold ok", "install ok")
        and "transitional" not in entry.lower()
        and (version := re.search(rf"\nVersion: (?:\d:)?({NVIDIA_VERSION})", entry))
    }


def _ascend(node: Node) -> Iterator[Finding]:
    status = node.host.settings(ASCEND_INFO).get("Driver_Install_Status", "complete")
    if status != "complete":
        yield from found("firmware", f"{ASCEND_INFO} says that the install is not complete")
    if reason := disagreement(ascend_info(node.host, "driver"), ascend_info(node.host, "firmware")):
        yield from found("firmware", reason)
