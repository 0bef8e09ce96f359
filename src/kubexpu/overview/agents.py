"""Asks the agents for their readings, through the API server's proxy."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Iterable
from http import HTTPStatus
from typing import NamedTuple, NoReturn

from kubexpu.inputs import TooLarge, decode_json
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.installation import AGENT_PODS
from kubexpu.kube.nodes import NODES
from kubexpu.model.readings import READINGS_PATH, RECENT_POINTS, NodeReadings
from kubexpu.overview.facts import Silence
from kubexpu.overview.feed import Feed
from kubexpu.overview.view import Lack

AT_ONCE = 32
ANSWER_SECONDS = 5
ROUND_SECONDS = 0.5
CLOSE_SECONDS = 4
"""Between readings of a node that somebody looks at."""
NODES_PER_SECOND = 20
"""The others share this rate, so that a large cluster's API server is not burdened."""
INTEREST_SECONDS = 30
"""Nothing is asked once nobody has looked for this long."""
LARGEST_ANSWER_BYTES = 8 * 1024**2
LONGEST_DETAIL = 300


class _Answer(NamedTuple):
    readings: NodeReadings | Silence
    at: float
    has_history: bool


class Agents:
    def __init__(self, api: Api, namespace: str, port: int) -> None:
        self._api, self._port = api, port
        # Only in our own namespace, for any tenant can put that label on a pod.
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._pod_on: dict[str, str] = {}
        self._pods = Feed(api, self._path, _read_pod, self._on_pod, label_selector=AGENT_PODS)
        self._answers: dict[str, _Answer] = {}
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._looked_at: dict[str, float] = {}
        self._last_look = -math.inf

    async def find(self) -> None:
        await self._pods.load()

    def readings(self) -> dict[str, NodeReadings | Silence]:
        """Without those that are overdue."""
        oldest = time.monotonic() - 2 * self._period() - ANSWER_SECONDS
        return {node: each.readings for node, each in self._answers.items() if each.at > oldest}

    def look_at(self, nodes: Iterable[str] = ()) -> None:
        """Keeps all readings coming, and those of these nodes often and with their history."""
        self._last_look = now = time.monotonic()
        self._looked_at |= dict.fromkeys(nodes, now)

    async def read(self, nodes: Collection[str], seconds: float) -> None:
        """Asks those that are due. Waits, for no longer than this, where no answer would do."""
        self._ask_those_due(nodes)
        oldest = time.monotonic() - 2 * CLOSE_SECONDS - ANSWER_SECONDS
        answers = {node: self._answers.get(node) for node in nodes if node in self._asking}
        lacking = (n for n, a in answers.items() if not (a and a.has_history and a.at > oldest))
        if tasks := [self._asking[node] for node in lacking]:
            await asyncio.wait(tasks, timeout=seconds)

    async def follow(self, nodes: Callable[[], set[str]]) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._pods.run())
            while True:
                await asyncio.sleep(ROUND_SECONDS)
                if time.monotonic() - self._last_look < INTEREST_SECONDS:
                    present = nodes()
                    for gone in self._answers.keys() - present:
                        del self._answers[gone]
                        self._looked_at.pop(gone, None)
                    self._ask_those_due(present)

    async def stop(self) -> None:
        for task in (tasks := list(self._asking.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _period(self) -> float:
        return max(CLOSE_SECONDS, len(self._answers) / NODES_PER_SECOND)

    def _ask_those_due(self, nodes: Collection[str]) -> None:
        now, period = time.monotonic(), self._period()
        for node in nodes:
            closely = now - self._looked_at.get(node, -math.inf) < 2 * CLOSE_SECONDS
            last = self._answers.get(node)
            is_due = (
                last is None
                or now - last.at >= (CLOSE_SECONDS if closely else period)
                or (closely and not last.has_history)
            )
            if is_due and node not in self._asking:
                self._asking[node] = asyncio.create_task(self._ask(node, closely))

    async def _ask(self, node: str, closely: bool) -> None:
        try:
            if closely:  # They are few, and do not queue behind a thousand others.
                readings = await self._fetch(node, RECENT_POINTS)
            else:
                async with self._turns:
                    readings = await self._fetch(node, 0)
            self._answers[node] = _Answer(readings, time.monotonic(), closely)
        finally:
            del self._asking[node]

    async def _fetch(self, node: str, points: int) -> NodeReadings | Silence:
        """By the agent's pod if there is one: that right gives far less away than the node's."""
        ways = [f"{self._path}/{self._pod_on[node]}"] if node in self._pod_on else []
        refusals = []
        for way in (*ways, f"{NODES}/{node}"):
            path = f"{way}:{self._port}/proxy{READINGS_PATH}?recent={points}"
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    answer = await self._api.read(path, LARGEST_ANSWER_BYTES + 1)
                return read_answer(answer)
            except TimeoutError:
                return Silence(Lack.UNREACHABLE, f"no answer in {ANSWER_SECONDS} s")
            except ApiError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    return Silence(Lack.UNREACHABLE, self._cause(error))
                refusals.append(str(error))
        return Silence(Lack.AGENTS_FORBIDDEN, refusals[0][:LONGEST_DETAIL])

    def _cause(self, error: ApiError) -> str:
        if error.status == HTTPStatus.NOT_FOUND:
            return f"no kubexpu agent answers on port {self._port}"
        return str(error)[:LONGEST_DETAIL]

    def _on_pod(self, old: tuple[str, str] | None, new: tuple[str, str] | None) -> None:
        if old and self._pod_on.get(old[0]) == old[1]:
            del self._pod_on[old[0]]
        if new:
            self._pod_on[new[0]] = new[1]


def read_answer(answer: bytes) -> NodeReadings | Silence:
    try:
        if len(answer) > LARGEST_ANSWER_BYTES:
            raise TooLarge(LARGEST_ANSWER_BYTES)
        return decode_json(answer, NodeReadings)
    except ValueError as error:
        return Silence(Lack.UNREACHABLE, f"its answer is not an agent's: {error}"[:LONGEST_DETAIL])


def _read_pod(item: Json) -> tuple[str, str] | None:
    """Its node and its name."""
    running = item.get("status", {}).get("phase") == "Running"
    return (item["spec"]["nodeName"], item["metadata"]["name"]) if running else None
