"""All that one run creates, under a Job that runs nothing and owns it.

Deleting the Job clears up. Where nobody is left to do that, the Job passes its deadline, and the
cluster deletes it.
"""

import asyncio
import secrets
import time
from contextlib import suppress

from kubexpu.errors import KubexpuError
from kubexpu.host.verify.cluster import manifests
from kubexpu.kube.api import Api, ApiError, Json, unless_missing
from kubexpu.kube.keys import VERIFY
from kubexpu.model.units import counted
from kubexpu.waiting import wait_until

_SPARE_SECONDS = 10
"""The Job outlasts the run, so that pods which are late can still be asked why."""
_CLEARING_SECONDS = 60
_AT_ONCE = 32
_SHORTEST_PAUSE_SECONDS = 0.25
_POLLS_PER_SECOND = 50
_LARGEST_LOG_BYTES = 1024**2


class Stage:
    def __init__(self, api: Api, namespace: str, *, timeout: int, nodes: int) -> None:
        self.name = f"kubexpu-verify-{secrets.token_hex(3)}"
        self.namespace, self.timeout = namespace, timeout
        self._api = api
        self._path = f"/api/v1/namespaces/{namespace}"
        self._jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        self._deadline = time.monotonic() + timeout
        self._pause = max(_SHORTEST_PAUSE_SECONDS, nodes / _POLLS_PER_SECOND)
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._owner: Json = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name}

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._deadline

    async def pause(self) -> None:
        await asyncio.sleep(self._pause)

    async def open(self) -> None:
        spec = {
            "parallelism": 0,
            "activeDeadlineSeconds": self.timeout + _SPARE_SECONDS,
            "ttlSecondsAfterFinished": 0,
            "template": {"spec": manifests.plain_spec(manifests.container("none", "none", {}, ""))},
        }
        metadata = {"name": self.name, "labels": {VERIFY: self.name}}
        try:
            job = await self._api.create(self._jobs, {"metadata": metadata, "spec": spec})
        except ApiError as error:
            advice = "" if error.transient else "; --namespace chooses another"
            raise KubexpuError(f"cannot work in {self.namespace}: {error}{advice}") from error
        self._owner["uid"] = job["metadata"]["uid"]

    async def close(self) -> None:
        """From here on the cluster does the rest, whatever becomes of this process."""
        path, options = f"{self._jobs}/{self.name}", {"propagationPolicy": "Background"}
        try:
            await unless_missing(self._api.delete(path, options))
        except ApiError as error:
            raise KubexpuError(
                f"cannot delete the Job {self.namespace}/{self.name}, which will end by itself "
                f"with its pods: {error}"
            ) from error

    async def emptied(self) -> None:
        async def remaining() -> str | None:
            selector = f"{VERIFY}={self.name}"
            listed = await self._api.get(f"{self._path}/pods", labelSelector=selector)
            left = counted(len(listed["items"]), "pod")
            return f"{self.namespace} still has {left} with {selector}" if listed["items"] else None

        await wait_until(remaining, seconds=_CLEARING_SECONDS, interval=self._pause)

    async def create(self, pod: Json) -> None:
        pod["metadata"] |= {"labels": {VERIFY: self.name}, "ownerReferences": [self._owner]}
        # Before 1.21 a Job that has ended is not deleted.
        pod["spec"]["activeDeadlineSeconds"] = self.timeout + _SPARE_SECONDS
        async with self._turns:
            await self._api.create(f"{self._path}/pods", pod)

    async def delete(self, pod: str) -> None:
        async with self._turns:
            with suppress(ApiError):  # It goes with the Job at the latest.
                await self._api.delete(f"{self._path}/pods/{pod}", {})

    async def get(self, pod: str) -> Json | None:
        async with self._turns:
            return await unless_missing(self._api.get(f"{self._path}/pods/{pod}"))

    async def log(self, pod: str) -> bytes:
        path = f"{self._path}/pods/{pod}/log?container={manifests.CONTAINER}"
        async with self._turns:
            return await self._api.read(path, _LARGEST_LOG_BYTES)

    async def warnings(self, pod: str) -> list[Json]:
        selector = f"involvedObject.name={pod},type=Warning"
        async with self._turns:
            listed = await self._api.get(f"{self._path}/events", fieldSelector=selector)
        return sorted(listed["items"], key=lambda event: event.get("lastTimestamp") or "")
