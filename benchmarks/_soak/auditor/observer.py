"""Takes observations whose parts were all true together."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from benchmarks._soak.auditor.api import NAMESPACE, PODS, Api, Json, NoAnswer
from benchmarks._soak.auditor.machines import Machine, is_alive
from benchmarks._soak.auditor.observation import (
    ORDER_VARIABLE,
    Node,
    Observation,
    Order,
    Pod,
    Scene,
)

ASSIGNMENT = "kubexpu.io/assignment"
EVENTS_SECONDS = 15
"""Finding a pod's events costs the API server a pass over all, so it is done late and seldom."""


class Observer:
    def __init__(self, api: Api, machines: Sequence[Machine], scene: Callable[[], Scene]) -> None:
        self._api = api
        self._machines = machines
        self._scene = scene
        self._start = time.monotonic()
        self._warnings: dict[tuple[str, str | None], tuple[float, str]] = {}
        self._as_bound: dict[str, list[str]] = {}
        self._bindings: list[list[Pod]] = []
        self.objects: list[Json] = []
        """The pods and nodes as they were last listed."""

    async def observe(self) -> Observation:
        """Containers are found first and checked last. Those that remain lived side by side, and
        while the accounts and the API server were read."""
        found = [each.containers() for each in self._machines]
        chips = [each.chips() for each in self._machines]
        files = [each.owners_of_files() for each in self._machines]
        pods = None
        faults: dict[str, list[str]] = {}
        with suppress(NoAnswer):
            pods, faults = await self._ask_api()
        nodes = [
            Node(machine.name, own_chips, list(filter(is_alive, containers)), own_files)
            for machine, own_chips, containers, own_files in zip(
                self._machines, chips, found, files, strict=True
            )
        ]
        seconds = round(time.monotonic() - self._start, 2)
        bindings, self._bindings = self._bindings, []
        return Observation(seconds, self._scene(), nodes, pods, faults, bindings)

    async def follow_bindings(self) -> NoReturn:
        """A bad Binding may be corrected or rejected between two observations. A watch shows every
        one, in order, and so what else was on its node just then."""
        while True:
            pods: dict[str, Pod] = {}
            async for change, item in self._api.watch(PODS):
                pod = self._read(item)
                if not pod.rewritten and not pod.order.forges:
                    self._as_bound[pod.uid] = sorted(pod.assignment)
                before = pods.pop(pod.uid, pod)
                if change != "DELETED":
                    pods[pod.uid] = pod
                if pod.assignment and not before.node:
                    self._bindings.append([each for each in pods.values() if each.node == pod.node])
            await asyncio.sleep(1)

    def _read(self, item: Json) -> Pod:
        pod = read_pod(item)
        is_same = self._as_bound.get(pod.uid) == sorted(pod.assignment)
        return replace(pod, rewritten=pod.rewritten and not is_same)

    async def _ask_api(self) -> tuple[dict[str, Pod], dict[str, list[str]]]:
        items, nodes = await self._api.items(PODS), await self._api.items("/api/v1/nodes")
        self.objects = items + nodes
        pods = [await self._with_warnings(self._read(item)) for item in items]
        faults = {each["metadata"]["name"]: _faults(each["metadata"]) for each in nodes}
        return {pod.uid: pod for pod in pods}, faults

    async def _with_warnings(self, pod: Pod) -> Pod:
        if pod.told or pod.phase != "Pending" or (pod.routed and not pod.node):
            return pod
        now, key = time.monotonic(), (pod.uid, pod.node)
        asked, told = self._warnings.setdefault(key, (now, ""))
        if not told and now - asked > EVENTS_SECONDS:
            selector = f"involvedObject.uid={pod.uid},type=Warning,reason!=FailedScheduling"
            events = await self._api.items(f"/api/v1{NAMESPACE}/events", fieldSelector=selector)
            told = " ".join(f"{each['reason']}: {each['message']}" for each in events[-1:])
            self._warnings[key] = now, told
        return replace(pod, told=told)


def read_pod(item: Json) -> Pod:
    metadata, spec, status = item["metadata"], item["spec"], item["status"]
    variables = {each["name"]: each.get("value") for each in spec["containers"][0]["env"]}
    stored = json.loads(metadata.get("annotations", {}).get(ASSIGNMENT, "{}"))
    container: Json = status.get("containerStatuses", [{}])[0]
    pod = Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        order=msgspec.json.decode(variables[ORDER_VARIABLE], type=Order),
        phase=status["phase"],
        node=spec.get("nodeName"),
        routed=spec["schedulerName"] == "kubexpu",
        terminating="deletionTimestamp" in metadata,
        assignment=stored["containers"]["main"] if stored.get("pod") == metadata["uid"] else [],
        # The API server notes who wrote each field, except in a Binding.
        rewritten=f"f:{ASSIGNMENT}" in json.dumps(metadata.get("managedFields")),
        running="running" in container.get("state", {}),
        rejected=status.get("reason", "").startswith(("UnexpectedAdmissionError", "OutOf")),
    )
    return replace(pod, told=_told(pod, item, container.get("state", {})))


def _told(pod: Pod, item: Json, state: Json) -> str:
    if pod.rejected:
        return str(item["metadata"].get("annotations", {}).get("kubexpu.io/rejection", ""))
    if pod.node:
        ended: Json = state.get("terminated", {})
        return str((state.get("waiting") or ended).get("message") or ended.get("reason", ""))
    if pod.order.kind == "slice" and not pod.routed:
        return ""  # The stock scheduler's "insufficient resources" is not the cause.
    conditions = item["status"].get("conditions", ())
    return " ".join(each.get("message", "") for each in conditions).strip()


def _faults(metadata: Json) -> list[str]:
    return list(json.loads(metadata["annotations"]["kubexpu.io/inventory"])["faults"])
