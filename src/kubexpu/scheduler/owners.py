"""Users annotate the Job or the Deployment, and Kubernetes passes that on to no pod."""

from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.declarations import pods_at_once
from kubexpu.kube.gangs import NEARNESS_KEYS, QUEUE_KEYS, Marks, marks_of
from kubexpu.kube.keys import FRAMEWORK, GANG, GANG_NAME
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY
from kubexpu.waiting import at_most

# A ReplicaSet has its Deployment's annotations.
OWNER_KINDS = {
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
}
_CRON_JOB_OF_1_20 = ("CronJob", "batch/v1beta1")
GANG_KEYS = (GANG, GANG_NAME, FRAMEWORK, *QUEUE_KEYS, *NEARNESS_KEYS)

LOOKUP_SECONDS = 1
"""Well inside the webhook's two."""
MOST_REMEMBERED = 1000


@dataclass(frozen=True)
class Owner:
    marks: Marks = field(default_factory=dict)
    """Those that a pod may inherit."""
    pods_at_once: int | None = None


class Owners:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._last_seen: dict[str, Owner] = {}

    async def of(self, namespace: str, metadata: Json) -> Owner | None:
        """None if the pod's controller is of another kind, or has never been read."""
        if (reference := _controller(metadata)) is None:
            return None
        # A large job's own burst of pods can make the API server slow, and a member that passed
        # for a lone pod would leave its gang short.
        with suppress(ApiError, TimeoutError):
            owner = await at_most(LOOKUP_SECONDS, self._read(namespace, reference))
            self._last_seen.pop(reference["uid"], None)
            self._last_seen[reference["uid"]] = owner
            if len(self._last_seen) > MOST_REMEMBERED:
                del self._last_seen[next(iter(self._last_seen))]
        return self._last_seen.get(reference["uid"])

    async def _read(self, namespace: str, reference: Json) -> Owner:
        workload = await self._get(namespace, reference)
        marks = dict(marks_of(workload["metadata"]))
        if (outer := _controller(workload["metadata"])) and outer["kind"] == "CronJob":
            try:
                marks = {**marks_of((await self._get(namespace, outer))["metadata"]), **marks}
            except ApiError as error:
                if error.transient:
                    raise
        kept = {key: marks[key] for key in (SCHEDULE_POLICY, *GANG_KEYS) if key in marks}
        return Owner(kept, pods_at_once(workload))

    async def _get(self, namespace: str, reference: Json) -> Json:
        kind, name = reference["kind"], quote(reference["name"], safe="")
        return await self._api.get(
            f"/apis/{reference['apiVersion']}/namespaces/{namespace}/{kind.lower()}s/{name}"
        )


def _controller(metadata: Json) -> Json | None:
    known = (*OWNER_KINDS.items(), _CRON_JOB_OF_1_20)
    owners = metadata.get("ownerReferences", ())
    return next((each for each in owners if (each["kind"], each["apiVersion"]) in known), None)
