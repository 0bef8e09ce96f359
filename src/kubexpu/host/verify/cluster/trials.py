"""The workloads that one node's cards are put through. They take turns, so one card is enough."""

from collections import defaultdict
from collections.abc import Awaitable, Callable

from kubexpu.host.verify import memory
from kubexpu.host.verify.cluster import judging, manifests
from kubexpu.host.verify.cluster.manifests import GANG_SIZE, SLICE_MIB, Images, Limits
from kubexpu.host.verify.cluster.metrics import Metrics
from kubexpu.host.verify.cluster.pods import NoRoom, PodFailure, Pods
from kubexpu.host.verify.cluster.report import Column, together
from kubexpu.host.verify.cluster.sighting import Sighting
from kubexpu.host.verify.cluster.stage import Stage
from kubexpu.host.verify.cluster.targets import Target
from kubexpu.host.verify.report import Finding, Verdict, judged, not_checked
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.model.assignment import is_hard
from kubexpu.model.chips import Inventory
from kubexpu.model.dialects.service import POLICY
from kubexpu.model.request import Policy

_LOOK = "libraries info"
_KEEP_SOME = f"alloc {memory.CHUNK_MIB}"
"""For the metrics to show."""
_FILL_SPLIT = f"{_LOOK} fill {memory.CHUNK_MIB} free {_KEEP_SOME}"
"""A hard split's size is known only once it is placed."""


class Trials:
    def __init__(
        self, api: Api, stage: Stage, target: Target, images: Images, *, number: int, seconds: int
    ) -> None:
        self._stage, self._target, self._images, self._seconds = stage, target, images, seconds
        self._pods, self._metrics = Pods(stage, target), Metrics(api, stage, target.agent)
        self._prefix = f"{stage.name}-{number}"
        # The first second loads the kernel and raises the clocks.
        self._work = f"work 1 work {seconds}"
        self._found: dict[Column, list[Finding]] = defaultdict(list)
        self._whole: Sighting | None = None
        self._hopeless = ""

    async def run(self, announce: Callable[[str], None]) -> dict[Column, Finding]:
        target, partitions = self._target, self._target.partitions

        async def attempt(trial: Callable[[], Awaitable[None]], *columns: Column) -> None:
            announce(columns[0])
            await self._attempt(trial, *columns)

        if target.has_whole_cards:
            await attempt(self._try_whole_card, Column.WHOLE, Column.KERNELS)
        else:
            self._skip("its cards are all offered as partitions", Column.WHOLE, Column.KERNELS)
        if units := target.inventory if target.has_whole_cards else partitions:
            await attempt(lambda: self._try_gang(units), Column.GANG)
        if any(chip.most_slices for chip in target.uncut_chips):
            await attempt(self._try_slice, Column.SLICE, Column.MEMORY, Column.SHARE)
        else:
            self._skip("none of its cards takes slices", Column.SLICE, Column.MEMORY, Column.SHARE)
        if partitions:
            await attempt(lambda: self._try_partition(partitions), Column.PARTITION)
        if Column.METRICS not in self._found:
            self._skip(self._hopeless or "no pod ran", Column.METRICS)
        return {column: together(self._found[column]) for column in Column if column in self._found}

    async def _attempt(self, trial: Callable[[], Awaitable[None]], *columns: Column) -> None:
        """The first column gets the failure of a pod."""
        if self._stage.is_overdue and not self._hopeless:
            self._hopeless = f"the --timeout of {self._stage.timeout} s had run out"
            self._found[columns[0]].append(judged(False, self._hopeless))
        if self._hopeless:
            self._skip(self._hopeless, *columns)
            return
        try:
            await trial()
        except NoRoom as error:
            self._skip(str(error), *columns)
        except (PodFailure, ApiError) as error:
            self._found[columns[0]].append(judged(False, str(error)))
            self._skip(why := f"the check of a {columns[0]} did not finish", *columns)
            if columns[0] is Column.WHOLE or self._stage.is_overdue:
                self._hopeless = why
        await self._pods.delete_all()

    async def _try_whole_card(self) -> None:
        limits = _fewest(self._target.inventory)
        seen = await self._run("whole", limits, f"{_LOOK} {_KEEP_SOME} {self._work}")
        self._found[Column.WHOLE].append(judging.own_chips(seen))
        self._found[Column.KERNELS].append(judging.kernels(seen))
        self._found[Column.METRICS].append(await self._metrics.check(seen, "the whole card"))
        self._whole = seen

    async def _try_gang(self, units: Inventory) -> None:
        """Where only one card is free, the second member does without."""
        if len(units.chips) > 1:
            try:
                return await self._start_gang("gang", _fewest(units), _fewest(units))
            except NoRoom:
                if self._whole is None and not units.is_partitions:
                    raise
                await self._pods.delete_all()
        return await self._start_gang("pair", _fewest(units), {})

    async def _start_gang(self, role: str, first_limits: Limits, second_limits: Limits) -> None:
        async def create(number: int, limits: Limits) -> str:
            pod = self._pod(f"{role}-{number}", limits, _LOOK)
            return await self._pods.create(manifests.as_member(pod, f"{self._prefix}-{role}"))

        first = await create(0, first_limits)
        if not await self._pods.is_left_waiting(first):
            raise PodFailure(f"one of its {GANG_SIZE} members was placed before the other existed")
        await self._pods.placed(second := await create(1, second_limits))
        members = [await self._pods.sighting(name) for name in (first, second)]
        self._found[Column.GANG].append(judging.gang(members))

    async def _try_slice(self) -> None:
        hard, unmeasured = is_hard(self._target.uncut_chips), self._why_no_share()
        soft_steps = f"{_LOOK} {memory.overfill(SLICE_MIB)} free {_KEEP_SOME}"
        steps = f"{_FILL_SPLIT if hard else soft_steps} {'' if unmeasured else self._work}"
        limits = manifests.slice_limits(self._target.inventory.vendor)
        seen = await self._run("slice", limits, steps, mode="hard" if hard else "soft")
        views = [judging.own_chips(seen), *(() if hard else [judging.own_size(seen)])]
        self._found[Column.SLICE] += views
        self._found[Column.MEMORY].append(judging.memory_cap(seen))
        self._found[Column.METRICS].append(await self._metrics.check(seen, "the slice"))
        if unmeasured or not self._whole:
            self._skip(unmeasured, Column.SHARE)
            return
        alone = self._metrics.is_alone(seen)
        share = judging.compute_share(seen, self._whole, self._seconds, alone=alone)
        self._found[Column.SHARE].append(share)

    async def _try_partition(self, partitions: Inventory) -> None:
        seen = await self._run("partition", {partitions.resource: 1}, _FILL_SPLIT)
        self._found[Column.PARTITION] += judging.own_chips(seen), judging.memory_cap(seen)
        self._found[Column.METRICS].append(await self._metrics.check(seen, "the partition"))

    def _why_no_share(self) -> str:
        if is_hard(self._target.uncut_chips):
            return "in hard mode the driver divides the cores"
        policy = self._target.node.labels.get(POLICY)
        if policy in (Policy.ELASTIC, Policy.BEST_EFFORT):
            return f"the node's label {POLICY}={policy} lifts the cap"
        if self._whole is None:
            return "there was no whole card to measure it against"
        baseline = judging.kernels(self._whole)
        return "" if baseline.verdict is Verdict.PASSED else baseline.detail

    async def _run(self, role: str, limits: Limits, steps: str, *, mode: str = "") -> Sighting:
        pod = self._pod(role, limits, steps)
        if mode and self._target.inventory.templates:  # Its chips may be changing over.
            pod["metadata"]["annotations"]["huawei.com/vnpu-mode"] = mode
        await self._pods.placed(name := await self._pods.create(pod))
        return await self._pods.sighting(name)

    def _pod(self, role: str, limits: Limits, steps: str) -> Json:
        name = f"{self._prefix}-{role}"
        return manifests.probe_pod(name, self._target, self._images, limits, steps)

    def _skip(self, why: str, *columns: Column) -> None:
        for column in columns:
            self._found[column].append(not_checked(why))


def _fewest(inventory: Inventory) -> Limits:
    return {inventory.resource: min(inventory.topology.counts, default=1)}
