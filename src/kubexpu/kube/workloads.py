"""The objects above a pod, from its controller up, whose labels speak for the whole job."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.declarations import pods_at_once
from kubexpu.kube.gangs import marks_of
from kubexpu.kube.pods import pod_path
from kubexpu.kube.references import controller_of
from kubexpu.model.cluster import Pod

KINDS = {
    "v1": ("Pod",),
    "apps/v1": ("ReplicaSet", "Deployment", "StatefulSet"),
    "batch/v1": ("Job", "CronJob"),
    "batch/v1beta1": ("CronJob",),
    "batch.volcano.sh/v1alpha1": ("Job",),
    "mindxdl.gitee.com/v1": ("AscendJob",),
    "kubeflow.org/v1": ("PyTorchJob", "TFJob", "MPIJob", "PaddleJob", "XGBoostJob", "JAXJob"),
    "kubeflow.org/v2beta1": ("MPIJob",),
    "trainer.kubeflow.org/v1alpha1": ("TrainJob",),
    "jobset.x-k8s.io/v1alpha2": ("JobSet",),
    "leaderworkerset.x-k8s.io/v1": ("LeaderWorkerSet",),
    "ray.io/v1": ("RayCluster", "RayJob", "RayService"),
}
LONGEST_CHAIN = 5
"""A LeaderWorkerSet is four steps above its workers."""

LAST_CONDITIONS = (
    *("Complete", "Completed", "Succeeded", "Failed"),
    *("SuccessCriteriaMet", "FailureTarget"),  # All that a Job says until its last pod has ended.
)
LAST_VOLCANO_PHASES = ("Completing", "Completed", "Terminating", "Terminated", "Failed", "Aborted")


@dataclass(frozen=True)
class Workload:
    marks: Mapping[str, str]
    """Labels and annotations. The pod's go before its controller's, and so on upwards."""
    own_marks: Mapping[str, str]
    """The pod's alone."""
    reference: Json | None
    """To the highest object that ends with this run, as events and owner references name it."""
    is_over: bool
    """It has ended or is being deleted, so it would replace no pod."""
    pods_at_once: int | None
    """How many pods the pod's controller wants now, if its kind says so."""


async def read_workload(api: Api, pod: Pod) -> Workload | None:
    """None if the pod is gone. An owner that cannot be read ends the chain."""
    if not (item := await _get(api, pod_path(pod), pod.uid)):
        return None
    chain, reference = [item], controller_of(item["metadata"])
    while len(chain) <= LONGEST_CHAIN and (owner := controller_of(chain[-1]["metadata"])):
        version, kind = owner["apiVersion"], owner["kind"]
        if kind not in KINDS.get(version, ()):
            break
        scope = f"/{'api' if version == 'v1' else 'apis'}/{version}/namespaces/{pod.namespace}"
        path = f"{scope}/{kind.lower()}s/{quote(owner['name'], safe='')}"
        if not (found := await _get(api, path, owner["uid"])):
            break
        chain.append(found)
        reference = reference if kind == "CronJob" else owner
    marks = {key: text for each in chain[::-1] for key, text in marks_of(each["metadata"]).items()}
    is_over = any(has_ended(each) for each in chain[1:] if each["kind"] != "Pod")
    wanted = pods_at_once(chain[1]) if chain[1:] else None
    return Workload(marks, marks_of(item["metadata"]), reference, is_over, wanted)


async def _get(api: Api, path: str, uid: str) -> Json | None:
    try:
        item = await api.get(path)
    except ApiError as error:
        if error.transient or error.status == HTTPStatus.UNAUTHORIZED:
            raise
        return None
    return item if item.get("metadata", {}).get("uid") == uid else None


def has_ended(item: Json) -> bool:
    match item:
        case {"metadata": {"deletionTimestamp": _}}:
            return True
        case {"status": {"state": {"phase": phase}}}:
            return phase in LAST_VOLCANO_PHASES
        case {"status": {"conditions": [*conditions]}}:
            return any(
                each.get("type") in LAST_CONDITIONS and each.get("status") == "True"
                for each in conditions
                if isinstance(each, dict)
            )
    return False
