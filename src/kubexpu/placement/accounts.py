"""Running sums of what pods are charged."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from kubexpu.model.charges import Bill
from kubexpu.model.cluster import Pod
from kubexpu.model.meters import Amount, Meter
from kubexpu.placement.cluster import Cluster

Key = TypeVar("Key", bound=Hashable)


class Accounts(Generic[Key]):
    """An account sums a meter only once it has been asked for it, so unlimited pods cost little."""

    def __init__(self) -> None:
        self.edition = 0
        """Moves on when a total that has been asked for may have changed."""
        self._keys: dict[str, Key] = {}
        self._bills: dict[Key, dict[str, Bill]] = defaultdict(dict)
        self._sums: dict[Key, dict[Meter, Amount]] = defaultdict(dict)

    def in_use(self) -> Iterable[Key]:
        return self._bills.keys()

    def bills(self, key: Key) -> Iterable[Bill]:
        return self._bills.get(key, {}).values()

    def entry(self, uid: str) -> tuple[Key, Bill] | None:
        if uid not in self._keys:
            return None
        key = self._keys[uid]
        return key, self._bills[key][uid]

    def total(self, key: Key, meter: Meter) -> Amount:
        if key not in self._bills:
            return 0
        sums = self._sums[key]
        if meter not in sums:
            sums[meter] = sum(bill.charge(meter) for bill in self.bills(key))
        return sums[meter]

    def put(self, key: Key, bill: Bill, uid: str = "") -> None:
        """In place of the earlier bill of its pod, or of the pod `uid`."""
        uid = uid or bill.pod.uid
        if self._keys.get(uid, key) != key:
            self.drop(uid)
        self._keys[uid] = key
        old = self._bills[key].get(uid)
        self._bills[key][uid] = bill
        self.edition += len(self._bills[key]) == 1
        self._adjust(key, old, bill)

    def drop(self, uid: str) -> None:
        if uid not in self._keys:
            return
        key = self._keys.pop(uid)
        self._adjust(key, self._bills[key].pop(uid), None)
        if not self._bills[key]:
            del self._bills[key], self._sums[key]

    def _adjust(self, key: Key, old: Bill | None, new: Bill | None) -> None:
        sums = self._sums[key]
        for meter in sums:
            before, after = old.charge(meter) if old else 0, new.charge(meter) if new else 0
            if before != after:
                sums[meter] += after - before
                self.edition += 1


def bill_of(pod: Pod, cluster: Cluster) -> Bill:
    """For a pod that has a node."""
    return Bill(pod, cluster.load(pod.node or "").node.report.offers)
