"""Reads a Pod object into the model."""

import re
from datetime import datetime

from msgspec import convert
from msgspec.structs import replace

from kubexpu.kube.affinity import liked_nodes, liked_pods, node_terms, pod_terms, read_spreads
from kubexpu.kube.api import Json
from kubexpu.kube.assignments import read_assignment
from kubexpu.kube.constraints import excesses, unjudged_constraints
from kubexpu.kube.gangs import (
    InvalidGang,
    is_preemptable,
    marks_of,
    read_membership,
    read_nearness,
    read_queue,
    read_rank,
)
from kubexpu.kube.keys import DEFAULT_SCHEDULER, PREEMPTION_POLICY
from kubexpu.kube.launch import read_launch
from kubexpu.kube.mounts import read_mounts
from kubexpu.kube.needs import read_needs
from kubexpu.kube.resources import is_sidecar
from kubexpu.model.assignment import Assignment
from kubexpu.model.cluster import HostPort, Pod
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY
from kubexpu.model.request import Request
from kubexpu.model.selectors import Toleration

PODS = "/api/v1/pods"
RESIDENT_OWNERS = ("DaemonSet", "Node")
LONGEST_GRACE_SECONDS = 3600
"""Room is kept for no longer than this while a pod ends."""


def pod_path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


def read_relevant_pod(item: Json) -> Pod | None:
    """A pod that has finished matters only to its gang."""
    pod = read_pod(item)
    return pod if pod.gang or not pod.finished else None


def read_pod(item: Json) -> Pod:
    """Takes what the API server has accepted. A bad card request marks this pod alone."""
    metadata, spec = item["metadata"], item["spec"]
    requests, invalid, demand, scopes = read_needs(item)
    marks, gang, nearness = marks_of(metadata), None, None
    try:
        gang, nearness = read_membership(item, marks), read_nearness(marks)
    except InvalidGang as error:
        invalid = invalid or str(error)
    status, owners = item.get("status", {}), metadata.get("ownerReferences", ())
    lifetime = spec.get("activeDeadlineSeconds")
    affinity, namespace = spec.get("affinity"), metadata["namespace"]
    pod = Pod(
        uid=metadata["uid"],
        name=metadata["name"],
        namespace=namespace,
        labels=metadata.get("labels", {}),
        created=metadata["creationTimestamp"],
        priority=spec.get("priority", 0),
        scheduler=spec.get("schedulerName", DEFAULT_SCHEDULER),
        node=spec.get("nodeName"),
        finished=status.get("phase") in ("Succeeded", "Failed"),
        # A program that saves its work when it is told to stop often exits with 0.
        succeeded=status.get("phase") == "Succeeded" and not metadata.get("deletionTimestamp"),
        held_back=bool(spec.get("schedulingGates") or metadata.get("deletionTimestamp")),
        requests=requests,
        invalid=invalid,
        assignment=_plausible(read_assignment(metadata), requests),
        demand=demand,
        scopes=scopes,
        server_shape=_server_shape(metadata),
        node_selector=spec.get("nodeSelector", {}),
        node_terms=node_terms(affinity) if affinity else None,
        tolerations=convert(spec.get("tolerations", ()), tuple[Toleration, ...]),
        host_ports=_host_ports(spec),
        liked_nodes=liked_nodes(affinity) if affinity else (),
        attracts=pod_terms(affinity.get("podAffinity"), namespace) if affinity else (),
        repels=pod_terms(affinity.get("podAntiAffinity"), namespace) if affinity else (),
        liked_pods=liked_pods(affinity, namespace) if affinity else (),
        spreads=read_spreads(metadata, spec),
        mounts=read_mounts(metadata, spec),
        unjudged=tuple(unjudged_constraints(metadata, spec)),
        queue=read_queue(marks),
        gang=gang,
        rank=read_rank(metadata) if gang else None,
        nearness=nearness,
        launch=read_launch(item, marks, gang) if gang else None,
        preempts="Never" not in (spec.get("preemptionPolicy"), marks.get(PREEMPTION_POLICY)),
        preemptable=is_preemptable(marks),
        resident=any(owner["kind"] in RESIDENT_OWNERS for owner in owners),
        endless=spec.get("restartPolicy") == "Always" and not lifetime,
        grace_seconds=min(spec.get("terminationGracePeriodSeconds", 30), LONGEST_GRACE_SECONDS),
        lifetime=lifetime,
        ends_by=_ends_by(status.get("startTime"), lifetime),
    )
    return replace(pod, unjudged=pod.unjudged + more) if (more := excesses(pod)) else pod


def _ends_by(start: str | None, lifetime: int | None) -> float | None:
    return datetime.fromisoformat(start).timestamp() + lifetime if start and lifetime else None


def _plausible(assignment: Assignment | None, requests: tuple[Request, ...]) -> Assignment | None:
    """An annotation never books more or fewer chips than the resources ask for."""
    wanted = {request.container: request.cards for request in requests}
    return {
        container: chip_ids
        for container, chip_ids in (assignment or {}).items()
        if len(chip_ids) == len(set(chip_ids)) == wanted.get(container)
    } or None


def _server_shape(metadata: Json) -> tuple[int, int] | None:
    policy = metadata.get("annotations", {}).get(SCHEDULE_POLICY, "")
    shape = re.match(r"chip(\d{1,3})-node(\d{1,3})", policy)
    return (int(shape[1]), int(shape[2])) if shape else None


def _host_ports(spec: Json) -> tuple[HostPort, ...]:
    sidecars = filter(is_sidecar, spec.get("initContainers", ()))
    return tuple(
        HostPort(port["hostPort"], port.get("protocol", "TCP"), port.get("hostIP", "0.0.0.0"))
        for container in (*sidecars, *spec["containers"])
        for port in container.get("ports", ())
        if port.get("hostPort")
    )
