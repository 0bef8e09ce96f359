"""Follows the node's label `nvidia.com/mig.config`, and tells how far the GPUs have got."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.mig.keeper import CHECK_SECONDS, GpuKeeper, Outcome, State, Vacate
from kubexpu.agent.mig.layouts import LayoutError, Layouts, Wish
from kubexpu.agent.profile_watch import ConfigMap, read_config_map
from kubexpu.agent.settings import Settings
from kubexpu.kube.api import Api, Json
from kubexpu.kube.events import Events
from kubexpu.kube.mirror import Mirror
from kubexpu.model.chips import Vendor
from kubexpu.vendors.nvidia.mig import MigPartitioner
from kubexpu.vendors.patience import in_background
from kubexpu.waiting import at_most

LAYOUT_LABEL = "nvidia.com/mig.config"
STATE_LABEL = "nvidia.com/mig.config.state"
CONFIG_MAP = "kubexpu-mig-layouts"
"""In the namespace of the profiles."""
PATIENCE_SECONDS = 3

_NEWS = {
    State.FAILED: ("MigLayoutFailed", "cannot be applied"),
    State.PENDING: ("MigLayoutWaiting", "waits"),
    State.SUCCESS: ("MigLayoutApplied", "is in force"),
}

log = logging.getLogger(__name__)


class MigService:
    def __init__(
        self,
        api: Api,
        events: Events,
        settings: Settings,
        cards: NodeCards,
        vacate: Vacate,
        relabel: Callable[[], None],
    ) -> None:
        self._events = events
        self._node = settings.node
        self._cards = cards
        self._relabel = relabel
        self._stirred = asyncio.Event()
        self._has_labels = asyncio.Event()
        driver = cards.drivers.get(Vendor.NVIDIA)
        cutter = driver and driver.partitioner
        self._cutter = cutter if isinstance(cutter, MigPartitioner) else None
        self._gpus = driver.inventory.chips if driver else ()
        self._keepers = {
            gpu.index: GpuKeeper(gpu.id, cards, vacate, self._stirred.set) for gpu in self._gpus
        }
        self._config_maps = Mirror(
            api,
            f"/api/v1/namespaces/{settings.profiles[0]}/configmaps",
            read_config_map,
            lambda *_: self._stirred.set(),
            field_selector=f"metadata.name={CONFIG_MAP}",
        )
        self._watch: asyncio.Task[None] | None = None
        self._layout = ""
        self._resolved: tuple[str, ConfigMap | None] = ("", None)
        self._wishes: dict[int, Wish] | LayoutError = {}
        self._features: dict[str, str] = {}
        self._told: tuple[str, Outcome] | None = None
        self.labels: dict[str, str] = {}
        """They go over the driver's own."""

    def on_node(self, metadata: Json) -> None:
        self._layout = metadata.get("labels", {}).get(LAYOUT_LABEL, "")
        self._stirred.set()

    async def labelled(self) -> None:
        """A node that is published before this loses its MIG labels for a moment."""
        with suppress(TimeoutError):
            await at_most(PATIENCE_SECONDS, self._has_labels.wait())
        self._has_labels.set()

    async def run(self) -> None:
        """Call it once the node's labels are known."""
        if self._cutter is None:
            self._has_labels.set()
            return
        async with asyncio.TaskGroup() as tasks:
            for keeper in self._keepers.values():
                tasks.create_task(keeper.run())
            while True:
                self._stirred.clear()
                if self._layout and self._watch is None:
                    self._watch = tasks.create_task(self._config_maps.run())
                    tasks.create_task(self._stir_when_synced())
                await self._go_round(self._cutter)
                with suppress(TimeoutError):
                    await at_most(CHECK_SECONDS, self._stirred.wait())

    async def _stir_when_synced(self) -> None:
        await self._config_maps.synced.wait()
        self._stirred.set()

    async def _go_round(self, cutter: MigPartitioner) -> None:
        self._resolve(cutter)
        # The state comes first, so that `success` never goes out with the labels from before.
        layout, outcome = self._layout, self._outcome()
        await self._read_features(cutter)
        if layout and outcome is None and not self._has_labels.is_set():
            return  # After a restart the node keeps its state until the GPUs have been looked at.
        state = {STATE_LABEL: (outcome or Outcome(State.PENDING)).state.value} if layout else {}
        if (labels := self._features | state) != self.labels:
            self.labels = labels
            self._relabel()
        if layout and outcome:
            await self._tell(layout, outcome)
        self._has_labels.set()

    def _resolve(self, cutter: MigPartitioner) -> None:
        if self._layout and not self._config_maps.synced.is_set():
            return  # The operator may have given a well-known name another meaning.
        found = next(iter(self._config_maps.items.values()), None)
        if (self._layout, found) == self._resolved:
            return
        self._resolved = self._layout, found
        pci_ids = {gpu.index: cutter.pci_id(gpu) for gpu in self._gpus}
        try:
            self._wishes = _layouts(found).wishes(self._layout, pci_ids) if self._layout else {}
        except LayoutError as error:
            self._wishes = error
        for index, keeper in self._keepers.items():
            keeper.want(self._wishes.get(index) if isinstance(self._wishes, dict) else None)

    def _outcome(self) -> Outcome | None:
        """The worst of the GPUs'. None while one of them has not been looked at."""
        if isinstance(self._wishes, LayoutError):
            return Outcome(State.FAILED, str(self._wishes))
        gpus: dict[Outcome, list[str]] = defaultdict(list)
        for index in sorted(self._wishes):
            if not (outcome := self._keepers[index].outcome):
                return None
            gpus[outcome].append(str(index))
        if not gpus:
            return None
        worst = next(state for state in State if any(each.state is state for each in gpus))
        if Outcome(State.PENDING) in gpus:
            return Outcome(State.PENDING)  # More is about to be known.
        reasons = (
            f"GPU {', '.join(indexes)}: {each.reason}"
            for each, indexes in gpus.items()
            if each.state is worst and each.reason
        )
        return Outcome(worst, "; ".join(reasons))

    async def _read_features(self, cutter: MigPartitioner) -> None:
        if any(map(cutter.can_split, self._gpus)):
            serving = [gpu for gpu in self._gpus if gpu.id not in self._cards.outages]
            read = partial(cutter.labels, self._cards.sharing.mig_strategy, serving)
            with suppress(TimeoutError):  # A GPU that hangs is soon out of service, and left out.
                reading = asyncio.wrap_future(in_background(read))
                self._features = await at_most(PATIENCE_SECONDS, reading)

    async def _tell(self, layout: str, outcome: Outcome) -> None:
        told, self._told = self._told, (layout, outcome)
        is_old = told == self._told or (not self._has_labels.is_set() and not outcome.reason)
        if is_old or outcome == Outcome(State.PENDING):
            return
        reason, news = _NEWS[outcome.state]
        message = f"The MIG layout {layout} {news}{outcome.reason and ': '}{outcome.reason}."
        failed = outcome.state is State.FAILED
        log.log(logging.WARNING if failed else logging.INFO, "%s", message)
        await self._events.on_node(self._node, reason, message, warning=failed)


def _layouts(config_map: ConfigMap | None) -> Layouts:
    try:
        return Layouts(config_map.files if config_map else {})
    except LayoutError as error:
        raise LayoutError(f"the ConfigMap {CONFIG_MAP} is wrong: {error}") from None
