"""The containers that have booked each chip, as the ledger has them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from kubexpu.agent.grants import LocalPod
from kubexpu.agent.ledger import Grant, Ledger
from kubexpu.model.chips import Chip
from kubexpu.model.partitions import Partition
from kubexpu.model.readings import Holding
from kubexpu.model.request import WHOLE, Policy, Priority, Role
from kubexpu.model.units import MIB


class Tenant(Struct, frozen=True, kw_only=True):
    """One container on one chip."""

    reference: str
    namespace: str
    pod: str
    pod_uid: str
    container: str
    ordinal: int
    """Among the pod's card containers."""
    position: int
    """Of the chip among the container's."""
    holding: Holding
    memory_limit_bytes: int
    share: float | None
    policy: Policy
    priority: Priority
    is_limited: bool
    is_init: bool
    """It hands its chips on to the pod's other containers."""
    partitions: tuple[Partition, ...] = ()
    """Of a vNPU on demand, none until it is made."""
    split: str | None = None
    """The names of their templates."""
    split_cores: int = 0
    """Its share is these over the chip's, which only the driver knows."""


class Tenants:
    def __init__(self, ledger: Ledger, pods: Mapping[str, LocalPod]) -> None:
        self._ledger = ledger
        self._pods = pods
        self._basis: object = None
        self._grants: dict[str, list[Grant]] = {}
        self._known: dict[Chip, Sequence[Tenant]] = {}

    def on(self, chip: Chip) -> Sequence[Tenant]:
        grants = list(self._ledger.grants.values())
        if (basis := (grants, len(self._pods))) != self._basis:
            self._basis, self._grants, self._known = basis, defaultdict(list), {}
            for grant in grants:
                for chip_id in grant.booking:
                    self._grants[chip_id].append(grant)
        if chip not in self._known:
            holders = self._grants.get(chip.id, ())
            self._known[chip] = [each for grant in holders for each in self._of(grant, chip)]
        return self._known[chip]

    def named_on(self, chip: Chip) -> Collection[Tenant]:
        """A pod that is made again may come while its namesake still holds the chip. Their series
        would have the same labels, so the one that the API server knows stands for the name."""
        named: dict[tuple[str, str, str], Tenant] = {}
        for each in self.on(chip):
            name = each.namespace, each.pod, each.container
            if name not in named or named[name].pod_uid not in self._pods:
                named[name] = each
        return named.values()

    def _of(self, grant: Grant, chip: Chip) -> Iterator[Tenant]:
        local = self._pods.get(grant.pod_uid)
        requests = local.pod.requests if local else ()
        namespace, _, pod = grant.pod.partition("/")
        for ordinal, (name, container) in enumerate(grant.containers.items()):
            if chip.id not in container.chips:
                continue
            position = container.chips.index(chip.id)
            memory_mib, percent, holding = chip.memory_mib, WHOLE, Holding.WHOLE
            partitions = tuple(each for each in container.partitions if each.chip == chip.id)
            parts = [(each.template, each.takes) for each in partitions]
            if container.cut and not parts:
                parts = [(container.cut.name, container.cut.takes)]
            if parts:
                memory_mib = sum(takes.memory_mib for _, takes in parts)
                percent, holding = 0, Holding.SPLIT
            elif container.limits:
                limit = container.limits[position]
                memory_mib, percent, holding = limit.memory_mib, limit.core_percent, Holding.SLICE
            elif grant.booking[chip.id].slices:
                percent, holding = grant.booking[chip.id].core_percent, Holding.SLICE
            yield Tenant(
                reference=container.reference,
                namespace=namespace,
                pod=pod,
                pod_uid=grant.pod_uid,
                container=name,
                ordinal=ordinal,
                position=position,
                holding=holding,
                memory_limit_bytes=memory_mib * MIB,
                share=percent / WHOLE or None,
                policy=container.policy,
                priority=container.priority,
                is_limited=bool(container.limits),
                is_init=any(each.container == name and each.role is Role.INIT for each in requests),
                partitions=partitions,
                split=", ".join(template for template, _ in parts) or None,
                split_cores=sum(takes.cores for _, takes in parts),
            )
