"""The matrix of `scripts/bench shares`."""

from collections.abc import Iterator

from msgspec import Struct

from benchmarks._tenants import Load, Tenant
from kubexpu.model.request import Policy, Priority

KERNELS_US = (50, 500, 5_000, 50_000)


class Case(Struct, frozen=True):
    name: str
    tenants: tuple[Tenant, ...]
    targets: tuple[float | None, ...] = ()
    """The percentage that each should get, if not its cores. None for one that is not judged."""

    @property
    def cards(self) -> int:
        return max(tenant.load.cards for tenant in self.tenants)


def _duration(microseconds: int) -> str:
    return f"{microseconds} us" if microseconds < 1000 else f"{microseconds // 1000} ms"


def _pair(name: str, small: Load, large: Load, cores: tuple[int, int] = (30, 70)) -> Case:
    return Case(name, (Tenant(cores[0], small), Tenant(cores[1], large)))


def _by_kernel() -> Iterator[Case]:
    for kernel_us in KERNELS_US:
        size, deep, waiting = _duration(kernel_us), Load(kernel_us), Load(kernel_us, batch=1)
        yield Case(f"alone, {size}, deep queue", (Tenant(70, deep),))
        yield Case(f"alone, {size}, wait each", (Tenant(30, waiting),))
        yield _pair(f"contended, {size}, deep queue", deep, deep)
        # A program that waits leaves gaps in its turns, so these shares leave room for them.
        yield _pair(f"contended, {size}, wait each", waiting, waiting, (15, 35))


def _by_shape() -> Iterator[Case]:
    plain, streams = Load(2000), Load(2000, streams=4)
    graphs, two_cards = Load(1000, graph=True), Load(5000, cards=2)
    yield Case("alone, 5% of 50 ms kernels", (Tenant(5, Load(50_000)),))
    yield Case("alone, 95%", (Tenant(95, plain),))
    yield Case("alone, 50 us and 20 ms mixed", (Tenant(50, Load(50, other_kernel_us=20_000)),))
    yield Case("alone, 4 streams", (Tenant(50, streams),))
    yield Case("alone, 3 processes", (Tenant(50, plain, processes=3),))
    yield Case("alone, 2 cards", (Tenant(50, two_cards),))
    yield Case("alone, graphs", (Tenant(50, graphs),))
    yield _pair("50 us waits beside 50 ms", Load(50, batch=1), Load(50_000), (20, 50))
    yield _pair("50 ms beside 50 us", Load(50_000), Load(50))
    yield _pair("contended, 2 ms waits, full card", Load(2000, batch=1), Load(2000, batch=1))
    yield _pair("contended, 4 streams", streams, streams)
    yield _pair("contended, 2 cards", two_cards, two_cards)
    yield _pair("contended, graphs", graphs, Load(200, graph=True, batch=1), (30, 60))
    yield Case("contended, 3 processes", (Tenant(30, plain, processes=3), Tenant(70, plain)))
    yield Case("four tenants", tuple(Tenant(cores, plain) for cores in (10, 20, 30, 40)))
    light = Tenant(40, Load(200, batch=1, pause_us=3000))
    yield Case("beside a light tenant", (Tenant(50, Load(20_000)), light), (50, None))


def _by_policy() -> Iterator[Case]:
    load = Load(2000)
    elastic, spare = Tenant(30, load, Policy.ELASTIC), Tenant(30, load, Policy.BEST_EFFORT)
    yield Case("cores 0 alone", (Tenant(0, load),), (100,))
    yield Case("elastic alone", (elastic,), (100,))
    yield Case("70 beside cores 0", (Tenant(70, load), Tenant(0, load)), (70, 30))
    yield Case("20 beside elastic", (Tenant(20, load), elastic), (20, 80))
    yield Case("70 beside best-effort", (Tenant(70, load), spare), (70, 30))
    uneven = Tenant(
        20, Load(100, other_kernel_us=20_000, cards=2, one_thread=True), Policy.BEST_EFFORT
    )
    yield Case("70 beside uneven best-effort on 2 cards", (Tenant(70, load), uneven), (70, None))
    yield Case("elastic 30 and 70", (elastic, Tenant(70, load, Policy.ELASTIC)))
    yield Case("high 30, low 70", (Tenant(30, load, priority=Priority.HIGH), Tenant(70, load)))


CASES = (*_by_kernel(), *_by_shape(), *_by_policy())

_SHORT_WAITS = Load(50, batch=1)
OUT_OF_REACH = (
    _pair("contended, 50 us, wait each, full card", _SHORT_WAITS, _SHORT_WAITS),
    _pair("50 us waits beside 50 ms, full card", _SHORT_WAITS, Load(50_000)),
)
"""Reported with the rest. They fall short, since a full card has no time for the gaps."""
