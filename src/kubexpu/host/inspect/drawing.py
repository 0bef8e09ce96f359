"""A capture as text for people."""

from collections.abc import Iterator, Sequence

from kubexpu.host.inspect.capture import Capture
from kubexpu.host.inspect.matrix import Device, Matrix
from kubexpu.host.inspect.overview import ChipRow
from kubexpu.host.inspect.wiring import FABRIC, Group, kind_of, levels

_WIDEST_COLUMN = 40
_PCIE_SWITCHES = kind_of("PXB").strength


def draw(capture: Capture) -> Iterator[str]:
    parts = [
        [f"Driver {capture.version}"] if capture.version else [],
        _table(
            ("NPU", "CHIP", "NAME", "HEALTH", "BUS", "MEMORY MiB", "CORES %", "TEMP C", "POWER W"),
            [_chip_cells(chip) for chip in capture.chips],
        ),
        _table(
            ("NPU", "CHIP", "PROCESS", "MEMORY MiB"),
            [(each.npu, each.chip, each.pid, each.memory_mib) for each in capture.processes],
        ),
        _table(
            ("NPU", "CHIP", "LOGIC ID", "PHYSICAL ID", "NAME"),
            [(e.npu, e.chip, e.logic_id, e.physical_id, e.name) for e in capture.mapping],
        ),
        list(_topology(capture.topology)) if capture.topology else [],
        [f"Note: {note}" for note in capture.notes],
    ]
    for position, lines in enumerate(filter(None, parts)):
        yield from ("", *lines) if position else lines


def _chip_cells(chip: ChipRow) -> tuple[object, ...]:
    known = chip.memory_total_mib is not None
    memory = f"{chip.memory_used_mib} / {chip.memory_total_mib}" if known else None
    readings = chip.aicore_percent, chip.temp_c, chip.power_w
    return chip.npu, chip.chip, chip.name, chip.health, chip.bus_id, memory, *readings


def _table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    table = [titles, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table] if rows else []


def _topology(matrix: Matrix) -> Iterator[str]:
    """A tree, in which chips that are nearer to each other part later."""
    *_, (whole,) = [Group(matrix.devices, [])], *levels(matrix.devices).values()
    width = max(len(device.name) for device in matrix.devices)

    def branch(group: Group, first: str, rest: str, *, meshed: bool) -> Iterator[str]:
        if not group.parts:
            yield first + _device(group.devices[0], width, meshed=meshed)
            return
        links = sorted(group.links(), key=lambda link: (-kind_of(link).strength, link or ""))
        yield first + _joint(links)
        meshed = len(links) > 1 and kind_of(links[0]).strength >= FABRIC
        for part in group.parts:
            fork, below = ("└─ ", "   ") if part is group.parts[-1] else ("├─ ", "│  ")
            yield from branch(part, rest + fork, rest + below, meshed=meshed)

    return branch(whole, "", "", meshed=False)


def _joint(links: list[str | None]) -> str:
    by_meaning: dict[str, list[str]] = {}
    for link in links:
        by_meaning.setdefault(kind_of(link).meaning, []).append(link or "?")
    return ", ".join(
        meaning if names == [meaning] else f"{'/'.join(names)} ({meaning})"
        for meaning, names in by_meaning.items()
    )


def _device(device: Device, width: int, *, meshed: bool) -> str:
    """In a mesh only some pairs are linked, so each chip lists its own."""
    facts = [device.name.ljust(width)]
    if device.numa:
        facts.append(f"NUMA {device.numa}")
    if device.cpus:
        facts.append(f"CPUs {device.cpus}")
    if nics := [n for n, link in device.nics.items() if kind_of(link).strength >= _PCIE_SWITCHES]:
        facts.append(f"near {' '.join(nics)}")
    direct = {link for link in device.links.values() if link and kind_of(link).strength >= FABRIC}
    for link in sorted(direct, reverse=True) if meshed else ():
        facts.append(f"{link} to {' '.join(n for n, to in device.links.items() if to == link)}")
    return "  ".join(facts).rstrip()
