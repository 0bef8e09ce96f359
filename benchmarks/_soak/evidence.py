"""Keeps what it takes to find the cause of a violation after the sandbox is gone."""

import gzip
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

import msgspec

from benchmarks._soak.auditor.api import Api, Json, NoAnswer
from benchmarks._soak.auditor.audit import Violation
from benchmarks._soak.auditor.observation import Observation

OBSERVATIONS = "observations.jsonl.gz"


class Evidence(ExitStack):
    def __init__(self, directory: Path, logs: Path) -> None:
        super().__init__()
        self.directory = directory
        self._journal = self.enter_context((directory / "journal.log").open("w", buffering=1))
        self._observations = gzip.GzipFile(directory / OBSERVATIONS, "wb", compresslevel=3)
        self.enter_context(self._observations)
        self.callback(shutil.copytree, logs, directory / "logs")
        self._seconds = 0.0
        self._violations = 0
        self._states: dict[str, str] = {}
        self.expects_violations = False

    def note(self, text: str, *, aloud: bool = False) -> None:
        """With the time of day, by which the components' logs go."""
        line = f"{datetime.now():%H:%M:%S.%f}"[:-3] + f" {self._seconds:6.1f} {text}"
        print(line, file=self._journal)
        if aloud:
            print(line, file=sys.stderr)

    def keep(self, seen: Observation, violations: Sequence[Violation], objects: list[Json]) -> None:
        self._seconds = seen.seconds
        self._observations.write(msgspec.json.encode(seen) + b"\n")
        self._note_changes(seen)
        if self.expects_violations:
            return
        for violation in violations[self._violations :]:
            self.note(f"violation {violation}", aloud=True)
        if len(violations) > self._violations:
            self.save(f"objects-at-{seen.seconds:.0f}.json", objects)
        self._violations = len(violations)

    async def keep_events(self, api: Api) -> None:
        lines: list[str] = []
        query = {"limit": "1000", "continue": ""}
        with suppress(NoAnswer):
            while True:
                page = await api.call("GET", "/api/v1/events", None, **query)
                lines += map(_event_line, page["items"])
                query["continue"] = page["metadata"].get("continue", "")
                if not query["continue"]:
                    break
        (self.directory / "events.log").write_text("".join(sorted(lines)))

    def save(self, name: str, content: object) -> None:
        (self.directory / name).write_bytes(msgspec.json.format(msgspec.json.encode(content)))

    def _note_changes(self, seen: Observation) -> None:
        if seen.pods is None:
            return
        states = dict(_states(seen))
        for subject in sorted(self._states.keys() | states.keys()):
            if (state := states.get(subject, "is gone")) != self._states.get(subject):
                self.note(f"{subject} {state}")
        self._states = states


def saved_observations(directory: Path) -> Iterator[Observation]:
    with gzip.open(directory / OBSERVATIONS) as lines:
        yield from (msgspec.json.decode(line, type=Observation) for line in lines)


def _states(seen: Observation) -> Iterator[tuple[str, str]]:
    for pod in seen.all_pods():
        phase = f"{pod.phase}{', terminating' * pod.terminating}{', not routed' * (not pod.routed)}"
        yield f"pod {pod.name} {pod.uid}", f"is {phase} on {pod.node} {pod.assignment} {pod.told}"
    for node, each in seen.containers():
        yield f"process {each.pid} of {each.order.workload}", f"has {node.name} chips {each.chips}"
    for name, chips in seen.reported_faults.items():
        yield name, f"reports faults of {chips}"


def _event_line(event: Json) -> str:
    when, name = event["metadata"]["creationTimestamp"], event["involvedObject"]["name"]
    return f"{when} {name} {event['reason']} x{event.get('count', 1)}: {event.get('message')}\n"
