"""Finds the processes that use a chip without an assignment. It does no I/O."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from kubexpu.agent.health.processes import Process
from kubexpu.agent.ledger import Grant
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Pod

ROUNDS_TO_ACCUSE = 2
"""Withholding a chip for a process that is gone at once would only fail the pod that is due."""
ROUNDS_TO_LEAVE = 10
"""A driver lists a tenant that has ended until it has freed all its memory."""
LONGEST_NAME = 15
"""Linux keeps no more of a process's name."""


class Lookout:
    def __init__(self, chip: Chip, tolerated: Collection[str] = ()) -> None:
        self.stranger: Process | None = None
        """The one that has been on the chip for longest."""
        self._chip = chip
        self._tolerated = tolerated
        self._rounds: dict[int, int] | None = None

    def observe(self, processes: Sequence[Process], grants: Mapping[str, Grant]) -> None:
        if not (processes or self.stranger):
            self._rounds = {}
            return
        tenants = {uid: grant for uid, grant in grants.items() if self._chip.id in grant.booking}
        claims = {reference for grant in tenants.values() for reference in grant.references}
        suspects = [
            each
            for each in processes
            if not (each.reference in claims or each.pod_uid in tenants)
            and not self._is_excused(each, has_tenants=bool(tenants))
        ]
        # Whoever is there before the agent must be known before the chip is first offered.
        is_first, earlier = self._rounds is None, self._rounds or {}
        self._rounds = rounds = {each.pid: earlier.get(each.pid, 0) + 1 for each in suspects}
        patience = 1 if is_first or self.stranger else ROUNDS_TO_ACCUSE
        accused = (
            each
            for each in suspects
            if rounds[each.pid] >= (ROUNDS_TO_LEAVE if _has_ended(each, grants) else patience)
        )
        self.stranger = max(accused, key=lambda each: (rounds[each.pid], -each.pid), default=None)

    def _is_excused(self, process: Process, *, has_tenants: bool) -> bool:
        if process.name is None:
            return has_tenants  # It may be one of theirs.
        return any(
            fnmatchcase(process.name, pattern) or process.name == pattern[:LONGEST_NAME]
            for pattern in self._tolerated
        )


def describe(process: Process, pod: Pod | None) -> str:
    if process.name is None:
        return f"process {process.pid}, which has ended or is hidden from the agent"
    where = "outside Kubernetes"
    if process.pod_uid:
        where = f"in pod {pod or process.pod_uid}"
    elif process.container_id:
        where = f"in container {process.container_id[:12]}"
    return f"{process.name}, process {process.pid}, {where}"


def _has_ended(process: Process, grants: Mapping[str, Grant]) -> bool:
    """Itself, or the pod that it was given a chip in."""
    if process.reference is None:
        return process.name is None
    return not any(process.reference in grant.references for grant in grants.values())
