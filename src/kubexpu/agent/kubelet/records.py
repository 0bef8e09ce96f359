"""What kubelet itself has on record. Its calls name no pod; its records do."""

from dataclasses import dataclass
from pathlib import Path

import grpc
import msgspec
from google.protobuf.message import DecodeError

from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.agent.kubelet.plugin import call_kubelet
from kubexpu.errors import KubexpuError
from kubexpu.inputs import read_state

POD_RESOURCES_SECONDS = 1


@dataclass(frozen=True)
class Entry:
    """The devices of one resource that kubelet gave one container, and what the plugin replied."""

    pod_uid: str
    container: str
    resource: str
    ids: frozenset[str]
    reply: pb.Allocation


@dataclass(frozen=True)
class Checkpoint:
    entries: list[Entry]
    offered: dict[str, list[str]]
    """The healthy ids of each resource."""


class _StoredEntry(msgspec.Struct):
    pod_uid: str = msgspec.field(name="PodUID")
    container: str = msgspec.field(name="ContainerName")
    resource: str = msgspec.field(name="ResourceName")
    # A list up to Kubernetes 1.19, and by NUMA node after.
    ids: list[str] | dict[str, list[str]] = msgspec.field(name="DeviceIDs")
    reply: bytes | None = msgspec.field(name="AllocResp")


class _StoredData(msgspec.Struct, rename="pascal"):
    pod_device_entries: list[_StoredEntry] | None = None
    registered_devices: dict[str, list[str] | None] | None = None


class _Stored(msgspec.Struct, rename="pascal"):
    data: _StoredData


class KubeletRecords:
    def __init__(self, kubelet_dir: Path, plugins_dir: Path | None = None) -> None:
        self._directory = kubelet_dir
        self.plugins_dir = plugins_dir or kubelet_dir / "device-plugins"

    def checkpoint(self) -> Checkpoint:
        """Unlike PodResources, it has pod uids and init containers."""
        path = self.plugins_dir / "kubelet_internal_checkpoint"
        try:
            data = read_state(path, _Stored).data
            entries = [_read_entry(each) for each in data.pod_device_entries or ()]
        except FileNotFoundError:
            return Checkpoint([], {})
        except ValueError as error:
            raise KubexpuError(f"cannot read kubelet's checkpoint {path}: {error}") from error
        offered = {name: ids or [] for name, ids in (data.registered_devices or {}).items()}
        return Checkpoint(entries, offered)

    def still_has(self, pod_uid: str) -> bool:
        """Kubelet removes a pod's directory only after its containers have stopped."""
        return (self._directory / "pods" / pod_uid).exists()

    async def reached_pods(self) -> set[tuple[str, str]] | None:
        """Namespace and name of the pods admitted or being admitted, not of those behind them."""
        socket = self._directory / "pod-resources/kubelet.sock"
        try:
            reply = await call_kubelet(
                socket, "/v1.PodResourcesLister/List", b"", POD_RESOURCES_SECONDS
            )
        except grpc.aio.AioRpcError:
            return None
        return {(pod.namespace, pod.name) for pod in pb.PodResources.FromString(reply).pods}


def _read_entry(stored: _StoredEntry) -> Entry:
    groups = stored.ids.values() if isinstance(stored.ids, dict) else [stored.ids]
    ids = frozenset(each for group in groups for each in group)
    try:
        reply = pb.Allocation.FromString(stored.reply or b"")
    except DecodeError:  # Another plugin's, with a variable that is not UTF-8.
        reply = pb.Allocation()
    return Entry(stored.pod_uid, stored.container, stored.resource, ids, reply)
