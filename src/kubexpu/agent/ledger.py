"""The node's own record of which pod holds what: one file a pod, written before it starts."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from kubexpu.files import remove_drafts, write_atomically
from kubexpu.inputs import read_state
from kubexpu.limiter import CardLimit
from kubexpu.model.assignment import Assignment
from kubexpu.model.chips import Vendor
from kubexpu.model.partitions import Partition
from kubexpu.model.regimes import Cut
from kubexpu.model.request import Policy, Priority
from kubexpu.model.usage import Usage, total

log = logging.getLogger(__name__)


class ContainerGrant(msgspec.Struct, frozen=True, kw_only=True):
    """All that is needed to start the container again, with the API server down."""

    reference: str
    vendor: Vendor
    chips: tuple[str, ...]
    """Physical ones, also where it has only partitions of them."""
    limits: tuple[CardLimit, ...] = ()
    """Empty for whole cards, which run without the limiter."""
    policy: Policy = Policy.FIXED_SHARE
    priority: Priority = Priority.LOW
    own_mounts: tuple[str, ...] = ()
    table_mounts: tuple[str, ...] | None = None
    """Where it sees its gang's rank table, besides in its claim. None if it gets none."""
    partitions: tuple[Partition, ...] = ()
    """A vNPU on demand is here from when it is made."""
    cut: Cut | None = None
    """The template of its vNPU on demand."""
    resource: str | None = None
    """The name under which it has its partitions."""
    privileged: bool = False

    @property
    def holdings(self) -> tuple[str, ...]:
        """As an assignment names them."""
        static = () if self.cut else tuple(partition.id for partition in self.partitions)
        return static or self.chips


class Grant(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1, 2] = 1
    """2 with partitions, for which a reader of 1 would give the whole chip."""
    pod_uid: str
    pod: str
    containers: dict[str, ContainerGrant]
    booking: dict[str, Usage]

    @property
    def assignment(self) -> Assignment:
        return {name: container.holdings for name, container in self.containers.items()}

    @property
    def references(self) -> set[str]:
        return {container.reference for container in self.containers.values()}


class Ledger:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._grants: dict[str, Grant] = {}
        remove_drafts(directory)
        for path in directory.glob("*.json"):
            try:
                grant = read_state(path, Grant)
            except ValueError as error:
                log.error(
                    "%s is damaged, and will be rebuilt from kubelet's records: %s", path, error
                )
                path.replace(path.with_suffix(".damaged"))
            else:
                self._grants[grant.pod_uid] = grant

    @property
    def grants(self) -> Mapping[str, Grant]:
        return self._grants

    def usage(self, *, without: str | None = None) -> dict[str, Usage]:
        return total(grant.booking for uid, grant in self._grants.items() if uid != without)

    def record(self, grant: Grant) -> None:
        write_atomically(self._path(grant.pod_uid), msgspec.json.encode(grant))
        self._grants[grant.pod_uid] = grant

    def release(self, pod_uid: str) -> None:
        self._path(pod_uid).unlink(missing_ok=True)
        del self._grants[pod_uid]

    def _path(self, pod_uid: str) -> Path:
        return self._directory / f"{pod_uid}.json"
