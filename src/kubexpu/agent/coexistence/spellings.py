"""Works out which chips another plugin gave a container. It does no I/O."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubexpu.agent.kubelet.records import Entry
from kubexpu.model.chips import Inventory, Vendor
from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.partitions import Partition

_VARIABLES = {Vendor.NVIDIA: "NVIDIA_VISIBLE_DEVICES", Vendor.ASCEND: "ASCEND_VISIBLE_DEVICES"}
_ANNOTATIONS = re.compile(
    r"huawei\.com/(AscendReal|vnpu-ids-new)|volcano\.sh/vgpu-ids-new|hami\.io/.+-devices-allocated"
)
_NO_LIST = ("", "void", "none", "/var/run/nvidia-container-devices")
_REPLICA = re.compile(r"(.+?)(?:::|-)\d+")
_WITHIN_A_GPU = re.compile(r"MIG-(GPU-[^/]+)/\d+/\d+|(\d+):\d+")
_MISSING_CHIP = re.compile(r"GPU-[0-9a-f-]{36}|\d\d?")


@dataclass(frozen=True)
class Spellings:
    """The names that others have for one vendor's chips and partitions."""

    inventory: Inventory
    ids: Mapping[str, str]
    """Ours, by each of theirs in capitals."""

    @classmethod
    def of(cls, inventory: Inventory, partitions: Iterable[Partition]) -> "Spellings":
        chips = {chip.id for chip in inventory.chips}
        parts = [each for each in partitions if each.chip in chips]
        ids = {each.id: each.id for each in parts}
        if inventory.vendor is Vendor.ASCEND:
            ids |= {str(each.slot): each.id for each in parts}
        for chip in inventory.chips:
            ids |= dict.fromkeys((chip.id, chip.uuid, str(chip.index)), chip.id)
        return cls(inventory, {name.upper(): own for name, own in ids.items()})

    def given(self, entries: Sequence[Entry], annotations: Mapping[str, str]) -> set[str]:
        """From kubelet's entries for one container. In doubt, all chips.

        HAMi and MindCluster swap kubelet's ids for their scheduler's. Their reply has what the
        container really got, and unlike their annotations no tenant can write it.
        """
        vendor = self.inventory.vendor
        lists = (entry.reply.env.get(_VARIABLES[vendor], "") for entry in entries)
        if names := [name for text in lists if text not in _NO_LIST for name in text.split(",")]:
            return self._all_of(names)
        ids = [
            each for entry in entries if vendor_of(entry.resource) is vendor for each in entry.ids
        ]
        return self._all_of(ids).union(self._annotated(annotations)) if ids else set()

    def _all_of(self, names: Iterable[str]) -> set[str]:
        found = set()
        for name in map(str.strip, names):
            if own := self._own(name):
                found.add(own)
            elif not _MISSING_CHIP.fullmatch(name):
                return {chip.id for chip in self.inventory.chips}
        return found

    def _own(self, name: str) -> str | None:
        if own := self.ids.get(name.upper()):
            return own
        if within := _WITHIN_A_GPU.fullmatch(name):
            return self.ids.get((within[1] or within[2]).upper())
        # `0-3` is a range of Ascend's, and no replica of chip 0.
        replica = _REPLICA.fullmatch(name)
        is_replica = replica and ("::" in name or not replica[1].isdecimal())
        return self.ids.get(replica[1].upper()) if replica and is_replica else None

    def _annotated(self, annotations: Mapping[str, str]) -> Iterator[str]:
        """Their other fields are amounts, which must not be taken for indexes."""
        for key in filter(_ANNOTATIONS.fullmatch, annotations):
            for field in re.split(r"[,:;\[]", annotations[key]):
                if not field.isdecimal() and (own := self.ids.get(field.strip().upper())):
                    yield own
