"""Follows one node's test pods, and finds out why one does not get as far as it should."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from kubexpu.errors import KubexpuError
from kubexpu.host.verify.cluster.sighting import DONE, Sighting, read_sighting
from kubexpu.host.verify.cluster.stage import Stage
from kubexpu.host.verify.cluster.targets import Target
from kubexpu.kube.api import ApiError, Json

_BUSY_SECONDS = 5
"""A chip that has had slices on it is offered whole again only a moment later."""
_IGNORED_SECONDS = 30
_STUCK_SECONDS = 20
_STARTING = ("ContainerCreating", "PodInitializing")
_HOPELESS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_TOLD_EVENTS = 2
_LONGEST_MESSAGE = 400


class PodFailure(KubexpuError):
    pass


class NoRoom(KubexpuError):
    """The node is busy, which is no fault."""


class Pods:
    def __init__(self, stage: Stage, target: Target) -> None:
        self._stage, self._target = stage, target
        self._present: list[str] = []
        self._leaving: list[str] = []

    async def create(self, pod: Json) -> str:
        try:
            await self._stage.create(pod)
        except ApiError as error:
            raise PodFailure(f"its pod was refused: {error}") from error
        self._present.append(name := str(pod["metadata"]["name"]))
        return name

    async def delete_all(self) -> None:
        for name in self._present:
            await self._stage.delete(name)
        self._leaving += self._present
        self._present = []

    async def is_left_waiting(self, name: str) -> bool:
        """The scheduler's first word on the pod."""
        since = time.monotonic()
        async for pod in self._follow(name):
            if pod["spec"].get("nodeName") or _refusal(pod):
                break
            if time.monotonic() - since > _IGNORED_SECONDS:
                raise PodFailure(
                    f"no scheduler has looked at its pod in {_IGNORED_SECONDS} s; "
                    "see whether kubexpu's is running"
                )
        return not pod["spec"].get("nodeName")

    async def placed(self, name: str) -> None:
        if not await self.is_left_waiting(name):
            return
        since = time.monotonic()
        async for pod in self._follow(name):
            if pod["spec"].get("nodeName"):
                return
            if await self._is_own_pod_leaving():
                since = time.monotonic()
            elif time.monotonic() - since > _BUSY_SECONDS:
                reason = _about(self._target.node.name, refusal := _refusal(pod))
                if "even when" in refusal:
                    raise PodFailure(f"its pod can never be placed: {reason}")
                raise NoRoom(f"there is no room for its pod now: {reason}")

    async def sighting(self, name: str) -> Sighting:
        """Once the pod, which is placed, has reported everything."""
        since = time.monotonic()
        async for pod in self._follow(name):
            waiting = {state["reason"] for state in _states(pod, "waiting")} - {*_STARTING}
            if not waiting:
                since = time.monotonic()
            stuck = waiting.intersection(_HOPELESS) or time.monotonic() - since > _STUCK_SECONDS
            if stuck or pod["status"]["phase"] in ("Failed", "Succeeded"):
                raise PodFailure(f"its pod failed: {await self._cause(name, pod)}")
            if pod["status"]["phase"] == "Running" and DONE in (log := await self._log(name)):
                break
        seen = read_sighting(pod, log, self._target)
        if seen.pod.requests and not seen.chips:
            raise PodFailure("its pod runs, and has no assignment of this node's chips")
        return seen

    async def _follow(self, name: str) -> AsyncIterator[Json]:
        """Never ends but by raising."""
        pod: Json | None = None
        silence = ""
        while not self._stage.is_overdue:
            try:
                pod, silence = await self._stage.get(name), ""
            except ApiError as error:
                if not error.transient:
                    raise
                silence = str(error)
            else:
                if pod is None:
                    raise PodFailure(f"its pod was deleted: {await self._cause(name, {})}")
                yield pod
            await self._stage.pause()
        cause = silence or await self._cause(name, pod or {})
        raise PodFailure(f"the --timeout of {self._stage.timeout} s ran out: {cause}")

    async def _log(self, name: str) -> bytes:
        try:
            return await self._stage.log(name)
        except ApiError as error:
            if error.transient:  # If it lasts, `_cause` meets it too.
                return b""
            raise

    async def _is_own_pod_leaving(self) -> bool:
        self._leaving = [name for name in self._leaving if await self._stage.get(name)]
        return bool(self._leaving)

    async def _cause(self, name: str, pod: Json) -> str:
        events: list[Json] = []
        with suppress(ApiError):
            events = await self._stage.warnings(name)
        if pod.get("spec", {}).get("nodeName"):  # It has since got past these.
            events = [each for each in events if each.get("reason") != "FailedScheduling"]
        # Kubelet follows an error with events that only name its kind.
        messages = dict.fromkeys(_said(each) for each in events if " " in _gist(each))
        causes = [*messages][-_TOLD_EVENTS:] or [*_complaints(pod)]
        if any(_states(pod, "running")) or any(_states(pod, "terminated")):
            try:
                lines = (await self._stage.log(name)).decode(errors="replace").strip().splitlines()
                causes += (f"it last printed: {line[:_LONGEST_MESSAGE]}" for line in lines[-1:])
            except ApiError as error:
                causes.append(f"its log cannot be read: {error}")
        return "; ".join(causes) or "it has no event that says why"


def _refusal(pod: Json) -> str:
    conditions = pod["status"].get("conditions", ())
    unplaced = (c for c in conditions if c["type"] == "PodScheduled" and c["status"] == "False")
    return next((each.get("message", "unschedulable") for each in unplaced), "")


def _about(node: str, refusal: str) -> str:
    """Without what it says of the other nodes, to which the pod may not go anyway."""
    own = (each for each in refusal.split(". ") if each.startswith(f"{node}: "))
    return next(own, refusal).removeprefix(f"{node}: ")


def _states(pod: Json, kind: str) -> Iterator[Json]:
    for group in ("initContainerStatuses", "containerStatuses"):
        for each in pod.get("status", {}).get(group, ()):
            if kind in each.get("state", {}):
                yield {"reason": kind, **each["state"][kind]}


def _complaints(pod: Json) -> Iterator[str]:
    if "reason" in (status := pod.get("status", {})):
        yield _said(status)
    yield from map(_said, _states(pod, "waiting"))
    for state in _states(pod, "terminated"):
        if state["exitCode"]:
            yield f"{_said(state)}, status {state['exitCode']}"


def _gist(event: Json) -> str:
    return str(event.get("message", "")).removeprefix("Error: ")


def _said(state: Json) -> str:
    reason, gist = state.get("reason", ""), _gist(state)
    if len(gist) > _LONGEST_MESSAGE:  # A runtime's error has the step first, and the cause last.
        gist = f"{gist[: _LONGEST_MESSAGE // 3]} ... {gist[-_LONGEST_MESSAGE // 2 :]}"
    return gist if gist.startswith(reason) else ": ".join(filter(None, (reason, gist)))
