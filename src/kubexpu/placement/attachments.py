"""How many volumes a CSI driver can still attach to a node."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np

from kubexpu.model.cluster import Named, Pod
from kubexpu.model.mounts import Handle
from kubexpu.model.storage import Attachment, Claim, CsiNode, StorageClass, Volume
from kubexpu.model.units import counted
from kubexpu.placement.cluster import Cluster, NamedT
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View


def attach_rules(pod: Pod, cluster: Cluster) -> Iterator[Rule]:
    by_driver = defaultdict(set)
    for handle in cluster.index(Attached).handles_of(pod):
        by_driver[handle.driver].add(handle.id)
    for driver, ids in by_driver.items():
        yield AttachLimit(driver, frozenset(ids))


class AttachLimit(Rule, frozen=True):
    name: ClassVar[str] = "attach limit"
    local: ClassVar[bool] = False
    driver: str
    ids: frozenset[str]

    def passes(self, view: View) -> Mask:
        room, needed = view.cluster.index(Attached).room_for(self.driver, self.ids, view)
        return needed <= np.maximum(room, 0)

    def could_pass(self, view: View) -> Mask:
        limits = view.cluster.index(Attached).limits(self.driver, view)
        return self.passes(view) | (limits >= len(self.ids))

    def explain(self, view: View) -> Miss:
        room, needed = view.cluster.index(Attached).room_for(self.driver, self.ids, view)
        position = next(view.best_first(needed - room))
        node = view.load(position).node.name
        limit = view.cluster.objects(CsiNode)[node].limits[self.driver]
        return Miss(
            node,
            f"has {limit - room[position]:g} of at most {counted(limit, 'volume')} of "
            f"{self.driver} attached, and the pod needs {needed[position]:g} more",
        )


class Attached:
    """Its sums are columns of the loads. It remembers which objects it read for which node, and
    has the node's entries worked out again when one of them changes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._readers: dict[tuple[type, str], set[str]] = defaultdict(set)
        self._attachments: dict[str, dict[str, Attachment]] = defaultdict(dict)
        """By node."""
        self._mounted: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By node and driver, the ids of the volumes that pods use, as they were counted."""
        self._mounters: dict[tuple[str, str], set[str]] = {}
        """The other way round: by driver and id, the nodes."""
        for model in (Claim, Volume, StorageClass, CsiNode):
            cluster.follow(model, self._on_object)
        cluster.follow(Attachment, self._on_attachment)

    def add(self, pod: Pod) -> None:
        """The columns follow the pods by themselves."""

    def remove(self, pod: Pod) -> None:
        pass

    def handles_of(self, pod: Pod, reader: str | None = None) -> Iterator[Handle]:
        if not pod.mounts:
            return
        yield from pod.mounts.handles
        for key in pod.mounts.all_claims:
            if not (claim := self._read(Claim, key, reader)):
                continue
            if claim.volume and (volume := self._read(Volume, claim.volume, reader)):
                yield from filter(None, [volume.handle])
            elif kind := self._read(StorageClass, claim.grade.storage_class, reader):
                yield Handle(kind.driver, f"claim {key}")

    def room_for(self, driver: str, ids: frozenset[str], view: View) -> tuple[Floats, Floats]:
        """How many more each node can attach, and how many of these its pods do not have yet."""
        room = view.of_load((Attached, "room", driver), partial(self._room, driver), float)
        rows = self._cluster.rows
        nodes = (node for each in ids for node in self._mounters.get((driver, each), ()))
        present = np.fromiter((rows[node] for node in nodes if node in rows), int)
        return room, float(len(ids)) - view.pick(np.bincount(present, minlength=len(rows)))

    def limits(self, driver: str, view: View) -> Floats:
        return view.of_load((Attached, "limit", driver), partial(self._limit, driver), float)

    def _limit(self, driver: str, load: NodeLoad) -> float:
        csi_node = self._read(CsiNode, load.node.name, load.node.name)
        return csi_node.limits.get(driver, math.inf) if csi_node else math.inf

    def _room(self, driver: str, load: NodeLoad) -> float:
        node, limit = load.node.name, self._limit(driver, load)
        if limit == math.inf:
            return limit
        handles = (each for pod in load.pods if pod.mounts for each in self.handles_of(pod, node))
        mounted = {each.id for each in handles if each.driver == driver}
        self._note(node, driver, mounted)
        return limit - len(mounted.union(self._attached(node, driver)))

    def _attached(self, node: str, driver: str) -> Iterator[str]:
        for attachment in self._attachments.get(node, {}).values():
            if attachment.driver == driver and attachment.volume:
                volume = self._read(Volume, attachment.volume, node)
                if volume and volume.handle and not volume.in_tree:
                    yield volume.handle.id

    def _note(self, node: str, driver: str, mounted: set[str]) -> None:
        for gone in self._mounted[node, driver] - mounted:
            self._mounters[driver, gone].remove(node)
            if not self._mounters[driver, gone]:
                del self._mounters[driver, gone]
        for each in mounted:
            self._mounters.setdefault((driver, each), set()).add(node)
        self._mounted[node, driver] = mounted

    def _read(self, model: type[NamedT], key: str, reader: str | None) -> NamedT | None:
        if reader is not None:
            self._readers[model, key].add(reader)
        return self._cluster.objects(model).get(key)

    def _on_object(self, old: Named | None, new: Named | None) -> None:
        if item := new or old:
            for node in self._readers.pop((type(item), item.key), ()):
                self._touch(node)

    def _on_attachment(self, old: Attachment | None, new: Attachment | None) -> None:
        if old:
            del self._attachments[old.node][old.name]
            self._touch(old.node)
        if new:
            self._attachments[new.node][new.name] = new
            self._touch(new.node)

    def _touch(self, node: str) -> None:
        if node in self._cluster.rows:
            self._cluster.by_load.touch(self._cluster.rows[node])
