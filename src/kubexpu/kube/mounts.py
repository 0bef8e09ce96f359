"""Reads a pod's volumes."""

from collections.abc import Iterator
from typing import NamedTuple

from kubexpu.kube.api import Json
from kubexpu.model.mounts import Disk, Handle, Mounts


class InTree(NamedTuple):
    """A kind of cloud disk that Kubernetes once served itself, and now hands to a CSI driver."""

    id_field: str
    plugin: str
    driver: str


IN_TREE = {
    "awsElasticBlockStore": InTree("volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "azureDisk": InTree("diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "cinder": InTree("volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    "gcePersistentDisk": InTree("pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "portworxVolume": InTree("volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
}
_BINDING_KINDS = frozenset({"persistentVolumeClaim", "ephemeral", "iscsi", "rbd", *IN_TREE})


def read_mounts(metadata: Json, spec: Json) -> Mounts | None:
    volumes = [each for each in spec.get("volumes", ()) if not _BINDING_KINDS.isdisjoint(each)]
    if not volumes:
        return None
    namespace, name = metadata["namespace"], metadata["name"]
    named = (each["persistentVolumeClaim"] for each in volumes if "persistentVolumeClaim" in each)
    return Mounts(
        claims=tuple(dict.fromkeys(f"{namespace}/{claim['claimName']}" for claim in named)),
        ephemeral=tuple(
            f"{namespace}/{name}-{each['name']}" for each in volumes if "ephemeral" in each
        ),
        disks=tuple(disk for each in volumes for disk in _disks(each)),
        handles=tuple(filter(None, map(in_tree_handle, volumes))),
        settled="nodeName" in spec,
    )


def in_tree_handle(source: Json) -> Handle | None:
    for kind in IN_TREE.keys() & source.keys():
        return Handle(IN_TREE[kind].driver, source[kind][IN_TREE[kind].id_field])
    return None


def _disks(volume: Json) -> Iterator[Disk]:
    if disk := volume.get("awsElasticBlockStore"):
        yield Disk("EBS", disk["volumeID"])  # Not even readers can share one.
    if disk := volume.get("gcePersistentDisk"):
        yield Disk("GCE", disk["pdName"], disk.get("readOnly", False))
    if disk := volume.get("iscsi"):
        yield Disk("iSCSI", disk["iqn"], disk.get("readOnly", False))
    if disk := volume.get("rbd"):
        name = f"{disk.get('pool', 'rbd')}/{disk['image']}"
        yield Disk("RBD", name, disk.get("readOnly", False), frozenset(disk["monitors"]))
