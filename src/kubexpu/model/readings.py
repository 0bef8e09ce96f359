"""What an agent has measured, as it serves it at `/readings`.

Units are bytes, seconds and ratios of one chip from 0 to 1. None is "not known", and never zero.
"""

import enum
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from kubexpu.model.chips import Vendor
from kubexpu.model.cluster import Fault

READINGS_PATH = "/readings"
"""`?recent=N` keeps the last N points of each history, and 0 leaves them out."""
SAMPLE_SECONDS = 5
RECENT_POINTS = 60
WINDOW_SECONDS = 24 * 3600

# For the figures that are added up across nodes or drawn. No chip comes near these bounds.
MOST_BYTES, LARGEST_RATIO, MOST_POINTS = 2**50, 1_000, 1_000
Bytes = Annotated[int, Meta(ge=0, le=MOST_BYTES)]
Ratio = Annotated[float, Meta(ge=0, le=LARGEST_RATIO)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Points = Annotated[tuple[Count | None, ...], Meta(max_length=MOST_POINTS)]

Figure = TypeVar("Figure", int, float)


def if_credible(figure: Figure | None, most: int) -> Figure | None:
    """A sick chip's driver may say anything, which must not cost its node all its readings."""
    return figure if figure is not None and 0 <= figure <= most else None


class Telemetry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a chip says of itself at one moment."""

    utilization_ratio: Ratio | None = None
    memory_used_bytes: Bytes | None = None
    """On Ascend it includes what the driver keeps for itself."""
    memory_total_bytes: Bytes | None = None
    memory_reserved_bytes: int | None = None
    memory_bandwidth_ratio: float | None = None
    temperature_celsius: float | None = None
    memory_temperature_celsius: float | None = None
    power_watts: float | None = None
    """Chips that share one meter get equal parts of its figure."""
    energy_joules: float | None = None
    voltage_volts: float | None = None
    core_clock_hertz: int | None = None
    memory_clock_hertz: int | None = None
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    links_up: int | None = None
    """NVLinks."""
    links_down: int | None = None
    network_up: int | None = None
    """1 if an Ascend chip's port reaches other nodes, and else 0."""


class Recent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Oldest first, `NodeReadings.step_seconds` apart, and ending now. None is a gap."""

    compute_percent: Points = ()
    memory_mib: Points = ()


class Window(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Use over the last WINDOW_SECONDS, or since the agent first saw it."""

    watched_seconds: Count = 0
    memory_peak_bytes: Bytes | None = None
    compute_peak_ratio: Ratio | None = None
    """Of the busiest minute."""
    compute_mean_ratio: Ratio | None = None
    idle_seconds: int | None = None
    """Since it last computed."""


class Holding(enum.StrEnum):
    WHOLE = "whole"
    SLICE = "slice"
    SPLIT = "split"
    """A vNPU or a MIG instance."""


class TenantReading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One container on one chip."""

    namespace: str
    pod: str
    pod_uid: str
    container: str
    holding: Holding
    split: str | None = None
    """The name of its template or MIG profile."""
    memory_limit_bytes: Bytes
    """All of the chip's, if nothing less was asked for."""
    compute_share_ratio: Ratio | None = None
    """None for a slice that has no share."""
    memory_used_bytes: Bytes | None = None
    compute_used_ratio: Ratio | None = None
    compute_seconds: float | None = None
    throttled_seconds: float | None = None
    allocations_refused: Count | None = None
    recent: Recent = Recent()
    window: Window = Window()


class ChipReading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    index: int
    uuid: str
    vendor: Vendor
    model: str
    memory_bytes: Bytes
    """What tenants can use."""
    booked_memory_bytes: Bytes = 0
    booked_compute_ratio: Ratio = 0
    fault: Fault | None = None
    age_seconds: float | None = None
    """Of the last answer from the driver. None if there has been none."""
    problem: str | None = None
    """Why the driver's figures are missing, for the chip and its tenants alike."""
    telemetry: Telemetry = Telemetry()
    unsupported: tuple[str, ...] = ()
    """The fields of `telemetry` that this chip cannot report."""
    recent: Recent = Recent()
    window: Window = Window()
    tenants: tuple[TenantReading, ...] = ()


class NodeReadings(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    node: str
    time: float
    """Since the epoch."""
    step_seconds: float = SAMPLE_SECONDS
    chips: tuple[ChipReading, ...] = ()
