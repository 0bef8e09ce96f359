"""A vendor's plugin names a pod's chips in the very variables that the wrapper clears."""

from kubexpu.host.engines.documents import read_text
from kubexpu.host.engines.kubelet import PLUGINS
from kubexpu.host.setup.runtime.wrapping import SETTINGS_DIR
from kubexpu.host.setup.steps import Plan, Put
from kubexpu.vendors.hostfiles import HostFiles

TRUST_FILE = f"{SETTINGS_DIR}/trust-environment"

_TEXT = "A vendor's device plugin runs here. Once it is gone, run `kubexpu setup runtime`.\n"
_SOCKETS = ("nvidia-*.sock", "nvidia.sock", "Ascend*.sock", "npu-core.sock")


def vendors_sockets(host: HostFiles) -> list[str]:
    return [path for pattern in _SOCKETS for path in host.glob(PLUGINS, pattern)]


def add_trust(plan: Plan, host: HostFiles) -> None:
    sockets, text = vendors_sockets(host), read_text(host, TRUST_FILE)
    if sockets and text is None:
        plan.add("runtime", "Keep the vendor's plugin working", Put(TRUST_FILE, None, _TEXT))
        plan.notes.append(
            f"{sockets[0]} is a vendor's device plugin. While it runs, any pod here can name "
            "chips in its environment, as it can today"
        )
    elif not sockets and text == _TEXT:
        plan.add("runtime", "Stop pods from naming their own chips", Put(TRUST_FILE, text, None))
