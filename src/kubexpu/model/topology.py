"""How a server's chips are wired, and which of them one container may have together."""

import enum
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import asdict

Links = tuple[tuple[int, ...], ...]
"""For each index, the strength of its link to each lower index."""

MOST_CHIPS = 128
MOST_MODES = 16
STRONGEST_LINK = 10_000
NVLINK_STRENGTH = 100
"""What each one adds to a link. Any way over PCIe is weaker."""


class Split(enum.StrEnum):
    """How a container's chips may lie over the groups."""

    EVEN = "even"
    """In as few groups as could hold them, and as evenly as their number allows."""
    UNEVEN = "uneven"
    """In as few groups as could hold them, in any proportion."""
    ANY = "any"
    """Anywhere. The groups are only a preference."""


class Mode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is different for a pod that names it."""

    name: str
    counts: tuple[int, ...] | None = None
    split: Split | None = None
    aligned: bool | None = None


class Topology(Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    """Groups are runs of `group_size` consecutive indexes."""

    group_size: int = 0
    """0 when there are no groups."""
    group_name: str = "group"
    counts: tuple[int, ...] = ()
    """The numbers of chips that a container may ask for; empty for any."""
    split: Split = Split.EVEN
    aligned: bool = False
    """Chips from several groups must sit at the same positions in each."""
    preference: tuple[tuple[int, ...], ...] = ()
    """For taking 1 chip, 2 chips and so on: how many a group has free, best first. Where this
    says nothing, the fewest are best."""
    fault_cost: int = 0
    """How many places each faulty chip sets its node back in that order."""
    modes: tuple[Mode, ...] = ()
    links: Links = ()

    def __post_init__(self) -> None:
        self._check_groups()
        self._check_links()
        if len(self.modes) > MOST_MODES or len({mode.name for mode in self.modes}) < len(
            self.modes
        ):
            raise ValueError(f"there may be {MOST_MODES} modes at most, each with its own name")
        for mode in self.modes:
            try:
                self._in(mode)
            except ValueError as error:
                raise ValueError(f"in the mode {mode.name!r}, {error}") from None

    def allows(self, count: int) -> bool:
        return not self.counts or count in self.counts

    def mode_for(self, names: Collection[str]) -> Mode | None:
        return next((mode for mode in self.modes if mode.name in names), None)

    def under(self, names: Collection[str]) -> "Topology":
        """As it is for a pod that names these modes."""
        mode = self.mode_for(names) if names else None
        return self._in(mode) if mode else self

    def shares(self, count: int) -> list[int]:
        """What an even split takes from each of the groups that it spans, largest first."""
        spanned = -(-count // self.group_size)
        each, extra = divmod(count, spanned)
        return [each + 1] * extra + [each] * (spanned - extra)

    def _in(self, mode: Mode) -> "Topology":
        fields = asdict(self)
        fields.update((key, value) for key, value in asdict(mode).items() if value is not None)
        del fields["name"], fields["modes"]
        return Topology(**fields)

    def _check_groups(self) -> None:
        size = self.group_size
        for name, value in (("group_size", size), ("fault_cost", self.fault_cost)):
            if not 0 <= value <= MOST_CHIPS:
                raise ValueError(f"{name} is {value}; write 0 to {MOST_CHIPS}")
        if len(self.counts) > MOST_CHIPS or not all(1 <= n <= MOST_CHIPS for n in self.counts):
            raise ValueError(f"counts must be from 1 to {MOST_CHIPS}, each once at most")
        if not size and (self.aligned or self.preference or self.split is not Split.EVEN):
            raise ValueError("aligned, preference and split need a group_size")
        if self.aligned and self.split is not Split.EVEN:
            raise ValueError(f"aligned needs an even split, not {self.split.value!r}")
        for wanted, order in enumerate(self.preference, 1):
            if wanted > size or sorted(order) != list(range(wanted, size + 1)):
                raise ValueError(
                    f"list {wanted} of preference must hold each number from {wanted} to the "
                    f"group_size, {size}, once"
                )

    def _check_links(self) -> None:
        if len(self.links) > MOST_CHIPS:
            raise ValueError(f"links has {len(self.links)} rows, and {MOST_CHIPS} is the most")
        for index, row in enumerate(self.links):
            if len(row) != index or not all(0 <= link <= STRONGEST_LINK for link in row):
                raise ValueError(
                    f"the links of chip {index} must be one number from 0 to {STRONGEST_LINK} for "
                    "each chip before it"
                )
