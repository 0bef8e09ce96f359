"""Numbers a gang's members, and divides them into logical super pods."""

import itertools
import re
from collections.abc import Sequence

from msgspec.structs import replace

from kubexpu.model.cluster import Pod, chips_of
from kubexpu.model.gangs import Rank
from kubexpu.model.units import counted
from kubexpu.placement.refusal import Refusal

LEADING_TASKS = ("master", "chief", "head", "headgroup", "leader", "launcher", "scheduler")


def with_ranks(
    waiting: Sequence[Pod], placed: Sequence[Pod], lost: Sequence[Pod], block_chips: int | None
) -> list[Pod] | Refusal:
    """The waiting pods in the order of their ranks. Those of placed members never change."""
    chips = [count for pod in (*placed, *waiting) if (count := chips_of(pod))]
    per_block = _members_per_block(chips, block_chips) if block_chips and chips else None
    if isinstance(per_block, Refusal):
        return per_block
    if waiting[0].gang is None:
        return list(waiting)

    taken = {pod.rank.number for pod in placed if pod.rank}
    inherited = {_identity(pod): pod.rank.number for pod in lost if pod.rank}
    ordered = sorted(waiting, key=lambda pod: (not chips_of(pod), _identity(pod)))
    numbers: dict[str, int] = {}
    for pod in ordered:
        assert pod.gang
        wanted = inherited.get(_identity(pod), pod.gang.wanted_rank)
        if wanted is not None and wanted not in taken and chips_of(pod) and wanted < len(chips):
            taken.add(wanted)
            numbers[pod.uid] = wanted
    free = (number for number in itertools.count() if number not in taken)
    numbers |= {pod.uid: next(free) for pod in ordered if pod.uid not in numbers}

    def ranked(pod: Pod) -> Pod:
        number = numbers[pod.uid]
        block = number // per_block if per_block and chips_of(pod) else None
        return replace(pod, rank=Rank(number=number, of=len(chips), block=block))

    return [ranked(pod) for pod in sorted(ordered, key=lambda pod: numbers[pod.uid])]


def _members_per_block(chips: Sequence[int], block_chips: int) -> int | Refusal:
    each, total = chips[0], sum(chips)
    if len(set(chips)) > 1:
        sizes = " and ".join(map(str, sorted(set(chips))))
        problem = f"needs members of one size, and they ask for {sizes} chips"
    elif total % block_chips:
        problem = f"does not divide the job's {counted(total, 'chip')}"
    elif block_chips % each:
        problem = f"is no multiple of a member's {counted(each, 'chip')}"
    else:
        return block_chips // each
    return Refusal(f"sp-block {block_chips} {problem}", lasting=True)


def _identity(pod: Pod) -> tuple[bool, str, int, str]:
    """What a replacement shares with the member it replaces, in the order of their ranks."""
    assert pod.gang
    task, index = pod.gang.task, pod.gang.index
    # Padding puts worker-2 before worker-10.
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(9), pod.name) if index is None else ""
    return task.lower() not in LEADING_TASKS, task, index or 0, name
