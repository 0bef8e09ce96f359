"""Stands by while another plugin serves a vendor's cards, and takes over when it has gone."""

import asyncio
import time
from collections import defaultdict
from typing import NoReturn

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.coexistence.inheritance import Inheritance
from kubexpu.agent.coexistence.rivals import Rivals
from kubexpu.agent.health.notices import Notices
from kubexpu.agent.ledger import Ledger
from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Fault
from kubexpu.model.coexistence import FOREIGN
from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.units import first_names

LOOK_SECONDS = 1
NAMED_PODS = 6


class Coexistence:
    def __init__(
        self,
        cards: NodeCards,
        ledger: Ledger,
        rivals: Rivals,
        inheritance: Inheritance,
        notices: Notices,
    ) -> None:
        self._cards = cards
        self._ledger = ledger
        self._rivals = rivals
        self._inheritance = inheritance
        self._notices = notices
        self._takeovers: dict[Vendor | None, asyncio.Event] = defaultdict(asyncio.Event)
        self._served: set[Vendor | None] = set()
        """Those for which this process has gone to kubelet."""

    async def run(self) -> NoReturn:
        while True:
            had_heirs = bool(self._cards.foreign) and not self._cards.ceded
            # On the full second, when the agent wakes anyway.
            await asyncio.sleep(LOOK_SECONDS - time.monotonic() % LOOK_SECONDS)
            self._inheritance.review()
            self.look()
            if had_heirs and not self._cards.foreign:
                self._notices.inform(
                    "MoveComplete",
                    "The last pod from another device plugin has ended. Run `kubexpu setup "
                    "runtime` on this node, so that pods can no longer name chips themselves.",
                )

    def may_serve(self, resource: str) -> bool:
        self.look()
        if (vendor := vendor_of(resource)) in self._cards.ceded:
            return False
        self._served.add(vendor)
        return True

    async def takeover(self, resource: str) -> None:
        await self._takeovers[vendor_of(resource)].wait()

    def look(self) -> None:
        sockets = defaultdict(list)
        for name, rival in sorted(self._rivals.look().items()):
            sockets[rival.vendor].append(name)
        before = self._cards.ceded
        if before.keys() - sockets.keys():
            self._inheritance.read_afresh()
        self._cards.cede(
            {
                vendor: Fault(code=FOREIGN, meaning=f"another device plugin serves it, at {first}")
                for vendor, (first, *_) in sockets.items()
            }
        )
        for vendor in sockets.keys() - before.keys():
            self._notices.warn("AnotherPlugin", self._advice(vendor, sockets[vendor][0]))
        for vendor in before.keys() - sockets.keys():
            self._takeovers.pop(vendor, asyncio.Event()).set()
            news = f"The other device plugin has gone, and kubexpu serves the {vendor} cards."
            if heirs := self._inheritance.pod_names:
                news += f" Its pods keep theirs until they end: {first_names(heirs, NAMED_PODS)}."
            self._notices.inform("CardsTakenOver", news)

    def _advice(self, vendor: Vendor, socket: str) -> str:
        advice = (
            f"Another device plugin serves the {vendor} cards, at {socket}, so kubexpu hands out "
            "none of them. To move this node, take that plugin off it: its pods keep their cards. "
            "To stay with it, take kubexpu's agent off"
        )
        if vendor in self._served:
            advice += " and then restart that plugin, which kubelet may drop along with the agent"
        tenants = sorted(
            grant.pod
            for grant in self._ledger.grants.values()
            if any(each.vendor is vendor for each in grant.containers.values())
        )
        if tenants:
            names = first_names(tenants, NAMED_PODS)
            advice += f". It may give away the cards of kubexpu's pods: {names}"
        return f"{advice}."
