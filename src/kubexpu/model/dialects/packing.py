"""The annotations by which a pod chooses between full and empty nodes and chips."""

from collections.abc import Iterator, Mapping

from kubexpu.model.dialects.containers import Fields
from kubexpu.model.dialects.marks import marks, unknown_value
from kubexpu.model.dialects.problems import Problem
from kubexpu.model.request import Packing

Meanings = Mapping[str, Packing | None]

_HAMI_CHIPS = "hami.io/gpu-scheduler-policy"
"""The one key whose value is a list, with commas."""

_OURS: Meanings = {packing.value: packing for packing in Packing}
_VENDORS: Meanings = {"binpack": Packing.BINPACK, "spread": Packing.SPREAD}

_NODE_KEYS = {
    "kubexpu.io/node-packing": _OURS,
    "huawei.com/vnpu-pod-node-scheduler-policy": _VENDORS,
    "hami.io/node-scheduler-policy": _VENDORS,
}
_CHIP_KEYS: dict[str, Meanings] = {
    "kubexpu.io/chip-packing": _OURS,
    "huawei.com/vnpu-pod-device-scheduler-policy": _VENDORS,
    _HAMI_CHIPS: {
        **_VENDORS,
        "topology-aware": Packing.LEAST_WASTE,  # Which puts the links first.
        "mutex": None,
        "numa": None,  # Links within a NUMA node always count for more.
    },
    "volcano.sh/vgpu-podgroup-policy": {"spread": Packing.SPREAD},
}


def node_packing_of(metadata: Fields) -> Packing | None:
    return _chosen(metadata, _NODE_KEYS)


def chip_packing_of(metadata: Fields) -> Packing | None:
    return _chosen(metadata, _CHIP_KEYS)


def wants_idle_chips(metadata: Fields) -> bool:
    return any("mutex" in _words(_HAMI_CHIPS, value) for _, value in marks(metadata, _HAMI_CHIPS))


def unknown_packings(metadata: Fields) -> Iterator[Problem]:
    """Only for a new pod. Marks can be edited, and a running pod must stay readable."""
    for name, meanings in (_NODE_KEYS | _CHIP_KEYS).items():
        for keys, value in marks(metadata, name):
            if any(word not in meanings for word in _words(name, value)):
                yield unknown_value(keys, value, meanings)


def _chosen(metadata: Fields, meanings: Mapping[str, Meanings]) -> Packing | None:
    for keys, value in marks(metadata, *meanings):
        name = str(keys[-1])
        if meant := list(filter(None, map(meanings[name].get, _words(name, value)))):
            # In HAMi, the links win wherever they stand in the list.
            return Packing.LEAST_WASTE if Packing.LEAST_WASTE in meant else meant[0]
    return None


def _words(name: str, value: str) -> list[str]:
    return [word.strip() for word in (value.split(",") if name == _HAMI_CHIPS else [value])]
