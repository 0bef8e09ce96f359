"""The few things that are done to a pod."""

from kubexpu.kube.api import Api, Json
from kubexpu.kube.events import timestamp
from kubexpu.kube.pods import pod_path
from kubexpu.model.cluster import Pod

JOB_TRACKING = "batch.kubernetes.io/job-tracking"


async def evict_pod(api: Api, pod: Pod, *, rehearsal: bool = False) -> None:
    """The API server refuses it with a 429 if a disruption budget forbids it."""
    options: Json = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if rehearsal else []}
    eviction = {"metadata": {"name": pod.name}, "deleteOptions": options}
    await api.create(f"{pod_path(pod)}/eviction", eviction)


async def delete_pod(api: Api, pod: Pod, grace_seconds: int | None = None) -> None:
    options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_seconds}
    await api.delete(pod_path(pod), options)


async def remove_member(api: Api, pod: Pod, grace_seconds: int | None = None) -> None:
    """Deletes it, without a Job taking that for a failure. Otherwise a gang of seven would use up
    the default backoffLimit at one restart, and each member would double the wait for new pods."""
    if "job-name" in pod.labels and not pod.finished:
        metadata = {"uid": pod.uid, "$deleteFromPrimitiveList/finalizers": [JOB_TRACKING]}
        item = await api.get(pod_path(pod))
        # An old API server takes this patch for an addition if the pod has no finalizers.
        while JOB_TRACKING in item["metadata"].get("finalizers", ()):
            item = await api.patch(pod_path(pod), {"metadata": metadata})
    await delete_pod(api, pod, grace_seconds)


def condition_patch(pod: Pod, kind: str, holds: bool, reason: str = "", message: str = "") -> Json:
    """For the pod's status."""
    condition = {
        "type": kind,
        "status": str(holds),
        "reason": reason,
        "message": message,
        "lastTransitionTime": timestamp(),
    }
    return {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
