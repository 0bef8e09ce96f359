"""Withholds a chip while a stranger uses it, and says who that is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NoReturn

from kubexpu.agent.grants import LocalPod
from kubexpu.agent.health.holds import Holds
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.health.processes import Census
from kubexpu.agent.health.strangers import Lookout, describe
from kubexpu.agent.ledger import Ledger
from kubexpu.kube.mirror import Mirror
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Pod


@dataclass(frozen=True)
class Occupancy:
    census: Census
    ledger: Ledger
    pods: Mirror[LocalPod]
    holds: Holds
    notices: Notices
    heirs: Callable[[Chip], Collection[str]] = lambda _: ()
    """The uids of the pods that have a chip from another device plugin."""

    async def follow(self, chip: Chip, tolerated: Collection[str]) -> NoReturn:
        lookout = Lookout(chip, tolerated)
        # Pods by uid, and None for the host. Their processes may come and go all day.
        told: set[str | None] = set()
        self.holds.set_occupant(chip, None)  # A chip that changes its id is followed anew.
        while True:
            earlier = lookout.stranger
            processes = await self.census.next(chip)
            heirs = self.heirs(chip)
            others = [each for each in processes if each.pod_uid not in heirs]
            lookout.observe(others, self.ledger.grants)
            if stranger := lookout.stranger:
                local = self.pods.items.get(stranger.pod_uid or "")
                pod = local.pod if local else None
                self.holds.set_occupant(chip, who := describe(stranger, pod))
                if stranger.pod_uid not in told and self.pods.synced.is_set():
                    told.add(stranger.pod_uid)
                    self._accuse(chip, who, pod)
            elif earlier:
                self.holds.set_occupant(chip, None)
                told.clear()
                self.notices.tell(chip, "ChipVacated", "has no stranger on it.", warning=False)

    def _accuse(self, chip: Chip, who: str, pod: Pod | None) -> None:
        news = f"is used without an assignment by {who}. It takes no new pod meanwhile."
        self.notices.tell(chip, "ChipOccupied", news)
        if pod:
            message = f"This pod uses chip {chip.index} ({chip.id}), which it was not given."
            self.notices.warn_pod(pod, "ChipNotAssigned", message)
