"""Reads what a run asks for from its options."""

import math
import re

from msgspec import Struct

from kubexpu.errors import UsageError
from kubexpu.model.chips import Vendor
from kubexpu.model.quantity import InvalidQuantity, parse_quantity
from kubexpu.model.request import SLICE_RESOURCES, WHOLE, Policy, Priority, Request
from kubexpu.model.units import MIB

_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")


class Share(Struct, frozen=True, kw_only=True):
    cards: int
    memory_mib: int | None
    core_percent: int
    policy: Policy = Policy.FIXED_SHARE
    priority: Priority = Priority.LOW

    def request(self, vendor: Vendor) -> Request:
        return Request(
            container="run",
            vendor=vendor,
            cards=self.cards,
            memory_mib=self.memory_mib,
            memory_percent=self.core_percent if self.memory_mib is None else WHOLE,
            core_percent=self.core_percent,
            policy=self.policy,
            priority=self.priority,
            resources=frozenset({SLICE_RESOURCES[vendor]}),
        )


def parse_share(
    cards: str,
    memory: str | None,
    cores: str | None,
    policy: Policy | None = None,
    priority: Priority | None = None,
) -> Share:
    count = _cards(cards.strip())
    memory_mib = None if memory is None else _memory_mib(memory.strip())
    if cores is not None:
        core_percent = _core_percent(cores.strip())
    else:
        core_percent = WHOLE if memory_mib is None else 0
    if core_percent == 0 and memory_mib is None:
        raise UsageError(
            "--cores 0 shares a card with no compute cap, and says nothing of memory; "
            "add a size, such as --memory 8Gi"
        )
    if core_percent == WHOLE and (policy or priority):
        raise UsageError(
            f"--{'policy' if policy else 'priority'} is for a card that is shared; "
            "add a share, such as --cores 50"
        )
    return Share(
        cards=count,
        memory_mib=memory_mib,
        core_percent=core_percent,
        policy=policy or Policy.FIXED_SHARE,
        priority=priority or Priority.LOW,
    )


def _cards(text: str) -> int:
    if not _WHOLE_NUMBER.fullmatch(text) or int(text) == 0:
        raise UsageError(
            f"--cards takes a whole number from 1, not {text!r}; "
            "for part of a card use --memory 8Gi or --cores 50"
        )
    return int(text)


def _core_percent(text: str) -> int:
    number = text.removesuffix("%")
    if not _WHOLE_NUMBER.fullmatch(number) or int(number) > WHOLE:
        raise UsageError(
            f"--cores takes a whole percentage of each card, from 0 to 100, not {text!r}; "
            "half a card is --cores 50, and two cards are --cards 2"
        )
    return int(number)


def _memory_mib(text: str) -> int:
    try:
        size = parse_quantity(text)
    except InvalidQuantity as error:
        raise UsageError(f"--memory {text!r} is not a size; write it like 8Gi or 512Mi") from error
    if size <= 0:
        raise UsageError(
            f"--memory {text} leaves the command no memory; give a size such as 8Gi, "
            "or leave it out for whole cards"
        )
    if not text[-1].isalpha():
        raise UsageError(f"--memory {text} has no unit; write {text}Gi or {text}Mi")
    if size < MIB:
        raise UsageError(f"--memory {text} is less than 1 MiB; write it like 8Gi or 512Mi")
    return math.ceil(size / MIB)
