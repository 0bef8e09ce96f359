"""Reads claims, volumes and the objects that describe their drivers."""

from msgspec import convert

from kubexpu.kube.affinity import read_selector, shared
from kubexpu.kube.api import Json
from kubexpu.kube.mounts import IN_TREE, in_tree_handle
from kubexpu.kube.references import controller_of
from kubexpu.kube.resources import read_amounts
from kubexpu.model.mounts import Handle
from kubexpu.model.selectors import ANYWHERE, NodeTerm, Reach, Requirement
from kubexpu.model.storage import (
    Attachment,
    Capacity,
    Claim,
    CsiDriver,
    CsiNode,
    Grade,
    StorageClass,
    Volume,
)

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
NO_PROVISIONER = "kubernetes.io/no-provisioner"

_COMMON_FIELDS = (
    "metadata.deletionTimestamp",
    f"metadata.annotations.{BETA_CLASS}",
    "spec.accessModes",
    "spec.storageClassName",
    "spec.volumeAttributesClassName",
    "spec.volumeMode",
    "status.phase",
)
CLAIM_FIELDS = (
    *_COMMON_FIELDS,
    "metadata.uid",
    "metadata.ownerReferences",
    f"metadata.annotations.{BIND_COMPLETED}",
    f"metadata.annotations.{SELECTED_NODE}",
    "spec.resources.requests",
    "spec.selector",
    "spec.volumeName",
)
VOLUME_FIELDS = (
    *_COMMON_FIELDS,
    "spec.capacity",
    "spec.claimRef",
    "spec.csi.driver",
    "spec.csi.volumeHandle",
    "spec.nodeAffinity",
    *(f"spec.{kind}.{disk.id_field}" for kind, disk in IN_TREE.items()),
)
CLASS_FIELDS = ("provisioner", "volumeBindingMode", "allowedTopologies")
CAPACITY_FIELDS = ("storageClassName", "capacity", "maximumVolumeSize", "nodeTopology")
CSI_NODE_FIELDS = ("spec.drivers.name", "spec.drivers.allocatable")
ATTACHMENT_FIELDS = ("spec.attacher", "spec.nodeName", "spec.source.persistentVolumeName")


def read_claim(item: Json) -> Claim:
    metadata, spec = item["metadata"], item["spec"]
    annotations = metadata.get("annotations", {})
    owner = controller_of(metadata)
    return Claim(
        name=metadata["name"],
        namespace=metadata["namespace"],
        uid=metadata["uid"],
        owner=owner["uid"] if owner else None,
        grade=_grade(item),
        size=read_amounts(spec.get("resources", {}).get("requests"))["storage"],
        modes=shared(frozenset(spec.get("accessModes", ()))),
        selector=read_selector(spec.get("selector", {})),
        volume=spec.get("volumeName"),
        bound="volumeName" in spec and BIND_COMPLETED in annotations,
        selected_node=annotations.get(SELECTED_NODE),
        lost=item.get("status", {}).get("phase") == "Lost",
        deleting="deletionTimestamp" in metadata,
    )


def read_volume(item: Json) -> Volume:
    metadata, spec = item["metadata"], item["spec"]
    claim, csi = spec.get("claimRef"), spec.get("csi")
    return Volume(
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        grade=_grade(item),
        size=read_amounts(spec.get("capacity"))["storage"],
        modes=shared(frozenset(spec.get("accessModes", ()))),
        reach=shared(_volume_reach(spec.get("nodeAffinity", {}).get("required"))),
        handle=Handle(csi["driver"], csi["volumeHandle"]) if csi else in_tree_handle(spec),
        in_tree=csi is None,
        claim=None if claim is None else f"{claim.get('namespace')}/{claim.get('name')}",
        claim_uid=None if claim is None else claim.get("uid"),
        available=item.get("status", {}).get("phase") == "Available",
        deleting="deletionTimestamp" in metadata,
    )


def read_class(item: Json) -> StorageClass:
    provisioner = item["provisioner"]
    successors = (disk.driver for disk in IN_TREE.values() if disk.plugin == provisioner)
    terms = (term.get("matchLabelExpressions", ()) for term in item.get("allowedTopologies", ()))
    reach = tuple(
        tuple(Requirement(rule["key"], "In", tuple(rule["values"])) for rule in term)
        for term in terms
    )
    return StorageClass(
        name=item["metadata"]["name"],
        provisioner=None if provisioner == NO_PROVISIONER else provisioner,
        driver=next(successors, provisioner),
        waits_for_pod=item.get("volumeBindingMode") == "WaitForFirstConsumer",
        reach=tuple(filter(None, reach)) if reach else ANYWHERE,
    )


def read_driver(item: Json) -> CsiDriver:
    reports = item.get("spec", {}).get("storageCapacity", False)
    return CsiDriver(name=item["metadata"]["name"], reports_capacity=reports)


def read_capacity(item: Json) -> Capacity:
    largest = item.get("maximumVolumeSize", item.get("capacity", 0))
    return Capacity(
        name=item["metadata"]["name"],
        namespace=item["metadata"]["namespace"],
        storage_class=item["storageClassName"],
        size=read_amounts({"storage": largest})["storage"],
        reach=(read_selector(item["nodeTopology"]),) if "nodeTopology" in item else (),
    )


def read_csi_node(item: Json) -> CsiNode:
    return CsiNode(
        name=item["metadata"]["name"],
        limits={
            driver["name"]: driver["allocatable"]["count"]
            for driver in item.get("spec", {}).get("drivers") or ()
            if "count" in driver.get("allocatable", ())
        },
    )


def read_attachment(item: Json) -> Attachment:
    spec = item["spec"]
    return Attachment(
        name=item["metadata"]["name"],
        node=spec["nodeName"],
        driver=spec["attacher"],
        volume=spec.get("source", {}).get("persistentVolumeName"),
    )


def _grade(item: Json) -> Grade:
    spec, annotations = item["spec"], item["metadata"].get("annotations", {})
    grade = Grade(
        storage_class=annotations.get(BETA_CLASS, spec.get("storageClassName", "")),
        block=spec.get("volumeMode") == "Block",
        attributes_class=spec.get("volumeAttributesClassName", ""),
    )
    return shared(grade)


def _volume_reach(required: Json | None) -> Reach:
    if required is None:
        return ANYWHERE
    terms = convert(required.get("nodeSelectorTerms") or (), tuple[NodeTerm, ...])
    # Kubernetes holds a volume's terms against a node's labels alone, so any fields match.
    return tuple(term.match_expressions for term in terms if term != NodeTerm())
