"""A vendor's plugin names a pod's chips in the very variables that the wrapper clears."""

from pathlib import Path

import msgspec

from kubexpu.host.engines.documents import read_text
from kubexpu.host.engines.kubelet import PLUGINS
from kubexpu.host.files import head
from kubexpu.host.setup.runtime.wrapping import SETTINGS_DIR
from kubexpu.host.setup.steps import Plan, Put
from kubexpu.inputs import decode_json
from kubexpu.model.coexistence import vendor_of_socket
from kubexpu.vendors.hostfiles import HostFiles

TRUST_FILE = f"{SETTINGS_DIR}/trust-environment"

_TEXT = "A vendor's device plugin runs here. Once it is gone, run `kubexpu setup runtime`.\n"
_LARGEST_CHECKPOINT = 2**24
_PODS = Path(PLUGINS).with_name("pods")


class _Entry(msgspec.Struct):
    pod_uid: str = msgspec.field(name="PodUID")
    reply: bytes = msgspec.field(name="AllocResp")


class _Checkpoint(msgspec.Struct, rename="pascal"):
    class Data(msgspec.Struct, rename="pascal"):
        pod_device_entries: list[_Entry] | None = None

    data: Data


def vendors_sockets(host: HostFiles) -> list[str]:
    return [path for path in host.glob(PLUGINS, "*.sock") if vendor_of_socket(Path(path).name)]


def has_vendors_pods(host: HostFiles) -> bool:
    """They outlast their plugin, and get its variables again whenever they restart."""
    try:
        stored = head(host, f"{PLUGINS}/kubelet_internal_checkpoint", _LARGEST_CHECKPOINT)
        entries = decode_json(stored, _Checkpoint).data.pod_device_entries
    except ValueError:
        return False
    return any(
        b"_VISIBLE_DEVICES" in each.reply and _may_live(host, each.pod_uid)
        for each in entries or ()
    )


def _may_live(host: HostFiles, pod_uid: str) -> bool:
    """Under another --root-dir, kubelet's pods are out of sight."""
    return host.exists(f"{_PODS}/{pod_uid}") or not host.exists(str(_PODS))


def add_trust(plan: Plan, host: HostFiles) -> None:
    sockets, text = vendors_sockets(host), read_text(host, TRUST_FILE)
    needed = bool(sockets) or has_vendors_pods(host)
    if needed and text is None:
        plan.add("runtime", "Keep the vendor's plugin working", Put(TRUST_FILE, None, _TEXT))
        cause = "A vendor's device plugin has left pods behind. While they run"
        if sockets:
            cause = f"{sockets[0]} is a vendor's device plugin. While it runs"
        plan.notes.append(
            f"{cause}, any pod here can name chips in its environment, as it can today"
        )
    elif not needed and text == _TEXT:
        plan.add("runtime", "Stop pods from naming their own chips", Put(TRUST_FILE, text, None))
