"""A gang's record of recovery: a ConfigMap beside it, which goes when its workload does.

Its pods cannot carry the record, as all are replaced. Nor can its PodGroup: there may be none, and
Volcano's Job controller deletes it to restart a job.
"""

import hashlib

import msgspec

from kubexpu.inputs import decode_json
from kubexpu.kube.api import Api, Json, unless_missing
from kubexpu.kube.keys import RECOVERY
from kubexpu.kube.mirror import list_items
from kubexpu.model.recovery import Record

UNDERWAY, OVER = "underway", "over"
OWNER_KEYS = ("apiVersion", "kind", "name", "uid")


class StoredRecord:
    def __init__(self, api: Api, namespace: str, job_key: str, owner: Json | None) -> None:
        self._api = api
        self._job_key = job_key
        self._owners = [{key: owner[key] for key in OWNER_KEYS}] if owner else []
        # With the owner in it, a new job of the same name starts its count anew.
        identity = f"{job_key} {owner['uid'] if owner else ''}"
        self._name = f"kubexpu-recovery-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        self._collection = f"/api/v1/namespaces/{namespace}/configmaps"
        self._path = f"{self._collection}/{self._name}"

    async def load(self) -> Record:
        """The tenant can edit it. One that has been spoilt counts as none."""
        stored = await unless_missing(self._api.get(self._path)) or {}
        try:
            return decode_json(stored["data"]["record"], Record)
        except (KeyError, msgspec.DecodeError):
            return Record()

    async def save(self, record: Record) -> None:
        metadata = {
            "name": self._name,
            "labels": {RECOVERY: UNDERWAY if record.doomed else OVER},
            "ownerReferences": self._owners,
        }
        data = {"job": self._job_key, "record": msgspec.json.encode(record).decode()}
        item = {"metadata": metadata, "data": data}
        if record == Record():
            await unless_missing(self._api.delete(self._path, {}))
        elif await unless_missing(self._api.merge(self._path, item)) is None:
            await self._api.create(self._collection, item)


async def jobs_underway(api: Api) -> list[str]:
    """The keys of the jobs whose recovery an earlier leader has left unfinished."""
    records = await list_items(api, "/api/v1/configmaps", labelSelector=f"{RECOVERY}={UNDERWAY}")
    return [item.get("data", {}).get("job", "") for item in records]
