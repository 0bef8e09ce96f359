"""Pods that are read from specs, and clusters that are asked about them."""

import numpy as np

from kubexpu.kube.pods import read_pod
from kubexpu.model.cluster import Node, Pod
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placer

HOST = "kubernetes.io/hostname"


def spec_pod(name, labels=None, *, namespace="default", deletionTimestamp=None, **spec):
    metadata = {"uid": name, "name": name, "namespace": namespace, "creationTimestamp": "2026"}
    metadata |= {"labels": labels or {}, "deletionTimestamp": deletionTimestamp}
    metadata = {key: value for key, value in metadata.items() if value is not None}
    return read_pod({"metadata": metadata, "spec": {"containers": [{"name": "main"}], **spec}})


def cluster_of(*items):
    cluster = Cluster()
    for item in items:
        if isinstance(item, Node):
            cluster.set_node(item)
        elif isinstance(item, Pod):
            cluster.book(item, item.node)
        else:
            cluster.set_object(item)
    return cluster


def fitting(cluster, pod):
    placer, rows = Placer(cluster), np.arange(len(cluster.loads))
    return " ".join(sorted(found.node for row in rows if (found := placer.find(pod, rows == row))))


def reason(cluster, pod):
    return Placer(cluster).place(pod).reason
