"""Keeps for the pods that another plugin admitted what it gave them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.claims import reference_in
from kubexpu.agent.coexistence.spellings import Spellings
from kubexpu.agent.grants import LocalPod
from kubexpu.agent.kubelet.records import Checkpoint, Entry, KubeletRecords
from kubexpu.agent.splits.offers import Offers
from kubexpu.errors import KubexpuError
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.model.chips import Chip
from kubexpu.model.cluster import Fault, Pod
from kubexpu.model.coexistence import INHERITED
from kubexpu.model.units import counted

Container = tuple[str, str]
"""Its pod's uid, and its name."""


class Inheritance:
    """It goes by kubelet's files, so it is right before the API server has answered."""

    def __init__(
        self,
        cards: NodeCards,
        offers: Offers,
        pods: Mapping[str, LocalPod],
        kubelet: KubeletRecords,
    ) -> None:
        self._cards = cards
        self._offers = offers
        self._pods = pods
        self._kubelet = kubelet
        self._listed: dict[Container, list[Entry]] = {}
        self._remembered: dict[Container, list[Entry]] = {}
        """Kubelet strikes off a pod that is deleted by force before its containers have stopped."""
        self._given: dict[Container, set[str]] = {}
        self._holders: dict[str, set[str]] = {}
        """Pod uids, by chip or partition."""

    @property
    def pod_names(self) -> list[str]:
        return sorted({self._name(uid) for uids in self._holders.values() for uid in uids})

    def read(self, checkpoint: Checkpoint) -> None:
        entries: dict[Container, list[Entry]] = defaultdict(list)
        for entry in checkpoint.entries:
            entries[entry.pod_uid, entry.container].append(entry)
        self._listed = {
            key: own
            for key, own in entries.items()
            if not any(reference_in(entry.reply) for entry in own)
        }
        self._remembered |= self._listed
        self.review()

    def read_afresh(self) -> None:
        with suppress(KubexpuError, OSError):  # Nothing is granted either while that lasts.
            self.read(self._kubelet.checkpoint())

    def review(self) -> None:
        """Lets go of what has ended."""
        if not self._remembered:
            return
        remembered = {key: own for key, own in self._remembered.items() if self._lives(key[0])}
        partitions = self._offers.static.values()
        spellings = [Spellings.of(each, partitions) for each in self._cards.inventories]
        self._given, holders = {}, defaultdict(set)
        for (uid, container), entries in remembered.items():
            annotations = self._pods[uid].annotations if uid in self._pods else {}
            given = {own for each in spellings for own in each.given(entries, annotations)}
            self._given[uid, container] = given
            for each in given.union(*map(self._counted_by_kubelet, entries)):
                holders[each].add(uid)
        self._remembered = {key: own for key, own in remembered.items() if self._given[key]}
        self._holders = dict(holders)
        self._cards.set_inherited({key: self._hold(uids) for key, uids in holders.items()})

    def has_container_with(self, resource: str, ids: frozenset[str]) -> bool:
        return any((entry.resource, entry.ids) == (resource, ids) for entry in self._live_entries())

    def pods_on(self, chip: Chip) -> set[str]:
        ids = (chip.id, *(each.id for each in self._offers.survey(chip).static))
        return {uid for each in ids for uid in self._holders.get(each, ())}

    def left_to_kubelet(self) -> set[str]:
        """Kubelet knows these to be taken. Called unhealthy too, they would count twice against
        the node, and a restarting kubelet would fail their pods."""
        cards, static = self._cards, self._offers.static
        troubled = {key for key, hold in cards.holds.items() if hold.code != INHERITED}
        troubled.update(cards.outages)
        return {
            each
            for entry in self._live_entries()
            for each in self._counted_by_kubelet(entry)
            if (static[each].chip if each in static else each) not in troubled
        }

    def corrections(self) -> Iterator[tuple[Pod, dict[str, str]]]:
        """The scheduler would guess at the chips of a pod without an assignment, and so count
        them twice. While the other plugin runs, its pods are not touched."""
        for uid in {uid for uid, _ in self._remembered} & self._pods.keys():
            pod = self._pods[uid].pod
            truth = {
                request.container: tuple(sorted(given))
                for request in pod.requests
                if len(given := self._given.get((uid, request.container), ())) == request.cards
                and request.vendor not in self._cards.ceded
            }
            if truth and truth != pod.assignment:
                yield pod, assignment_annotation(uid, truth)

    def _live_entries(self) -> Iterator[Entry]:
        return (each for key in self._remembered for each in self._listed.get(key, ()))

    def _counted_by_kubelet(self, entry: Entry) -> frozenset[str]:
        offered = (each for each in self._offers.all if each.resource == entry.resource)
        return entry.ids.intersection(chip.id for each in offered for chip in each.chips)

    def _lives(self, uid: str) -> bool:
        local = self._pods.get(uid)
        return not local.pod.finished if local else self._kubelet.still_has(uid)

    def _name(self, uid: str) -> str:
        return str(self._pods[uid].pod) if uid in self._pods else uid

    def _hold(self, uids: set[str]) -> Fault:
        more = f" and {counted(len(uids) - 1, 'other')}" if len(uids) > 1 else ""
        first = min(map(self._name, uids))
        return Fault(code=INHERITED, meaning=f"another device plugin gave it to pod {first}{more}")
