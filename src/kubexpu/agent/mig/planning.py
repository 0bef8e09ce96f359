"""Finds places on a GPU for the instances that a layout wants."""

from collections import Counter
from collections.abc import Sequence

from kubexpu.agent.mig.layouts import LayoutError, Wish
from kubexpu.model.partitions import Division, Partition, Shape

Plan = list[tuple[str, int]]
"""The instances to make: each a profile and its first memory slice."""


def plan(wish: Wish, division: Division) -> Plan:
    """For an empty GPU. It is always the same, and so are the UUIDs that the driver then gives."""
    counts = _counts(wish, division)
    found = _place(counts, division, ())
    if found is None:
        wanted = ", ".join(f"{count} of {name}" for name, count in counts.items())
        raise LayoutError(f"one GPU cannot hold {wanted}")
    return found


def additions(wish: Wish, division: Division) -> Plan | None:
    """What completes the GPU as it stands. None if something must be destroyed first."""
    counts, present = _counts(wish, division), division.partitions
    made = Counter(each.template for each in present)
    if not (made <= counts and all(each.resource for each in present)):
        return None
    return _place(counts - made, division, present)


def _counts(wish: Wish, division: Division) -> Counter[str]:
    shapes = {shape.name: shape for shape in division.shapes}
    for name in filter(None, (*wish.counts, wish.full_of)):
        if name not in shapes:
            raise LayoutError(f"it has no profile {name}, only {', '.join(shapes)}")
    if wish.full_of:
        return Counter({wish.full_of: shapes[wish.full_of].most or 0})
    return _balanced(division) if wish.balanced else +Counter(wish.counts)


def _balanced(division: Division) -> Counter[str]:
    """Two of one slice, one of two, and one of three where the GPU has that many left."""
    counts: Counter[str] = Counter()
    left = division.total.cores
    for cores in (1, 1, 2, 3):
        plain = (s for s in division.shapes if s.takes.cores == cores and s.name.endswith("gb"))
        if cores <= left and (shape := min(plain, key=lambda s: s.span, default=None)):
            counts[shape.name] += 1
            left -= cores
    return counts


def _place(counts: Counter[str], division: Division, present: Sequence[Partition]) -> Plan | None:
    shapes = {shape.name: shape for shape in division.shapes}
    made = Counter(each.template for each in present)
    if any(count + made[name] > (shapes[name].most or 0) for name, count in counts.items()):
        return None
    wanted = sorted(map(shapes.__getitem__, counts.elements()), key=lambda s: (-s.span, s.name))
    cores = sum(each.takes.cores for each in wanted) + sum(each.takes.cores for each in present)
    if cores > division.total.cores:
        return None
    taken = {each.slot + offset for each in present for offset in range(each.span)}
    return _search(wanted, frozenset(taken))


def _search(wanted: Sequence[Shape], taken: frozenset[int]) -> Plan | None:
    if not wanted:
        return []
    shape = wanted[0]
    for start in shape.places:
        covered = range(start, start + shape.span)
        if taken.isdisjoint(covered):
            rest = _search(wanted[1:], taken.union(covered))
            if rest is not None:
                return [(shape.name, start), *rest]
    return None
