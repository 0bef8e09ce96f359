"""Are the libraries there that containers will be given?"""

from collections.abc import Iterator

from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.layers.module import is_loaded
from kubexpu.host.doctor.node import TOOLKIT_CONFIG, Node, find_nvml
from kubexpu.host.doctor.report import Finding, Step, judged
from kubexpu.host.drivers import ascend_home
from kubexpu.host.files import head
from kubexpu.model.chips import Vendor
from kubexpu.model.units import MIB
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.installation import NVML, search_path

_NEEDED = {
    Vendor.NVIDIA: ("N6", (NVML, "libcuda.so.1")),
    Vendor.ASCEND: ("N20", ("libdcmi.so", "libc_sec.so", "libdrvdsmi_host.so")),
}
_PRELOAD_LISTS = (
    "/etc/ld.so.preload",
    "/usr/local/vgpu/ld.so.preload",  # HAMi's and Volcano's.
)


def check(node: Node) -> Step:
    findings: list[Finding] = []
    for vendor in node.vendors:
        if is_loaded(node, vendor):
            findings += found(_NEEDED[vendor][0], *_missing(node, vendor))
    toolkit = f"{ascend_home(node.host)}/ascend-toolkit/latest/lib64"
    if node.host.exists(toolkit) and not node.host.exists(f"{toolkit}/libhccl.so"):
        findings += found("N22", f"{toolkit} has no libhccl.so")
    return judged(Layer.LIBRARIES, [*findings, *_preloads(node.host)])


def _missing(node: Node, vendor: Vendor) -> Iterator[str]:
    if vendor is Vendor.NVIDIA:
        files, places = node.nvidia_files, search_path(node.nvidia_files)
        root = node.host.settings(TOOLKIT_CONFIG).get("root", "/")
        if root != "/" and not find_nvml(HostFiles(node.host.locate(root))):
            yield f"{TOOLKIT_CONFIG} has the root {root}, which holds no {NVML}"
    else:
        files, places = node.host, node.ascend.search_path()
    for name in _NEEDED[vendor][1]:
        if not files.find(name, places):
            yield f"{name} is in none of: {' '.join(dict.fromkeys(places)) or 'the usual places'}"
    if (answer := node.answers[vendor]).blames == "library":
        yield str(answer.error)


def _preloads(host: HostFiles) -> Iterator[Finding]:
    for listing in _PRELOAD_LISTS:
        paths = (word for line in host.lines(listing) for word in line.replace(":", " ").split())
        for path in (each for each in paths if each.startswith("/") and "$" not in each):
            content = head(host, path, MIB)  # The names that it imports come early.
            if not content.startswith(b"\x7fELF"):
                state = "is no library" if host.exists(path) else "does not exist"
                yield from found("N17", f"{listing} names {path}, which {state}")
            # Later versions keep the name, but only fall back on it.
            elif b"\0_dl_sym\0" in content and b"dlvsym\0" not in content:
                yield from found("N16", f"{path} needs glibc's private _dl_sym")
