"""Every `kubexpu_*` metric. Dashboards and alerts rest on these names, so none may change."""

from typing import Literal

from msgspec import Struct

AGENT_PORT = 9400
SCHEDULER_PORT = 9401
METRICS_PATH = "/metrics"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
FOREIGN_NAMES = ("dcgm", "npu", "xpu", "hami")
"""The other exporters whose names can be served too."""
HAMI_ZONE = "vGPU"
"""The label `zone` of all of HAMi's series."""

Kind = Literal["gauge", "counter", "histogram"]

CHIP_LABELS = ("node", "vendor", "model", "chip", "index")
WORKLOAD_LABELS = ("workload_namespace", "workload_pod", "workload_container")
"""Prometheus would overwrite `namespace`, `pod` and `container` with the agent's own."""
CONTAINER_LABELS = (*CHIP_LABELS, *WORKLOAD_LABELS, "holding")

_UNITS = ("bytes", "seconds", "ratio", "celsius", "watts", "joules", "volts", "hertz")


class Metric(Struct, frozen=True):
    name: str
    help: str
    labels: tuple[str, ...] = ()
    kind: Kind = "gauge"

    @property
    def unit(self) -> str:
        """Empty for a count or a flag."""
        last = self.name.removesuffix("_total").rpartition("_")[2]
        return last if last in _UNITS else ""


def _family(prefix: str, common: tuple[str, ...], *rows: tuple[str, ...]) -> dict[str, Metric]:
    """A row is the rest of a name, the help, and any further labels."""

    def kind(name: str) -> Kind:
        if name.endswith("_total"):
            return "counter"
        return "histogram" if name.endswith("_duration_seconds") else "gauge"

    return {
        name: Metric(f"kubexpu_{prefix}_{name}", text, (*common, *labels), kind(name))
        for name, text, *labels in rows
    }


AGENT = _family(
    "agent",
    ("node",),
    ("info", "Always 1.", "version"),
    ("chips", "Chips that the agent has found."),
)

CHIP = _family(
    "chip",
    CHIP_LABELS,
    ("info", "Always 1.", "uuid", "pci_address", "driver_version"),
    ("healthy", "1, or 0 while a fault keeps the chip out of service."),
    ("held", "1 while it takes no new pod for another reason, such as a cordon.", "reason"),
    ("fault_active", "1 for each fault that the chip has at present.", "code", "effect"),
    ("faults_total", "Times that a fault has begun.", "code", "effect"),
    ("outages_total", "Times that a fault has taken the chip out of service."),
    ("reading_fresh", "1 if the driver answers. At 0, what it measures is absent."),
    ("reading_age_seconds", "Time since the driver last answered."),
    ("attribution_working", "1 if the agent can tell whose each process on the chip is."),
    ("unsupported", "1 for each metric that this chip cannot report.", "metric"),
    ("utilization_ratio", "Part of the time for which the chip computed."),
    ("memory_used_bytes", "Memory in use."),
    ("memory_total_bytes", "Memory on the chip."),
    ("memory_bandwidth_ratio", "Use of the memory's bandwidth."),
    ("temperature_celsius", "Temperature of the chip."),
    ("memory_temperature_celsius", "Temperature of its memory."),
    ("power_watts", "Power drawn. Chips that share a meter get equal parts."),
    ("energy_joules_total", "Energy used since the driver was loaded."),
    ("voltage_volts", "Voltage of the chip."),
    ("core_clock_hertz", "Clock of the compute cores."),
    ("memory_clock_hertz", "Clock of the memory."),
    ("ecc_corrected_errors_total", "Memory errors that ECC corrected."),
    ("ecc_uncorrected_errors_total", "Memory errors that ECC could not correct."),
    ("links_up", "NVLinks that are active."),
    ("links_down", "NVLinks that are not active."),
    ("network_up", "1 if the chip's own port reaches other nodes."),
    ("memory_bookable_bytes", "Memory that containers can book."),
    ("memory_booked_bytes", "Memory that containers have booked."),
    ("compute_booked_ratio", "Part of the chip's time that containers have booked."),
    ("tenants", "Containers that have booked some or all of the chip."),
    ("unattributed_memory_bytes", "Memory of processes that belong to none of those containers."),
)

CONTAINER = _family(
    "container",
    CONTAINER_LABELS,
    ("memory_used_bytes", "Memory that the container holds on the chip."),
    ("memory_limit_bytes", "Memory that it may hold."),
    ("compute_used_ratio", "Part of the whole chip's time that it used in the last seconds."),
    ("compute_share_ratio", "Part of the whole chip that it booked. Absent if it has no share."),
    ("compute_seconds_total", "Time of the whole chip that it has used."),
    ("throttled_seconds_total", "Time for which the limiter held a slice's launches back."),
    ("allocations_refused_total", "Allocations that the limiter refused a slice."),
)

SCHEDULER = _family(
    "scheduler",
    (),
    ("info", "Always 1.", "version"),
    ("leader", "1 on the replica that schedules. Only that one serves the gauges below."),
    ("waiting_pods", "Pods that wait, by their main obstacle.", "queue", "reason", "outlook"),
    ("longest_wait_seconds", "Age of the oldest waiting pod, or 0.", "queue"),
    ("gangs", "Gangs that are waiting, partial or running.", "state"),
    ("queue_used", "What a queue uses, in cards, cores or bytes.", "queue", "resource"),
    ("queue_deserved", "Its fair share, in the same unit.", "queue", "resource"),
    ("queue_cap", "The most that it may use, in the same unit.", "queue", "resource"),
    ("chips", "Chips that are free, partial, full or out.", "vendor", "model", "state"),
    (
        "fragmentation_ratio",
        "Part of the free capacity that lies on a partly booked chip, or node.",
        *("vendor", "model", "scope"),
    ),
    ("bound_pods_total", "Pods that this replica has bound."),
    ("preemptions_total", "Decisions to evict, for priority or to reclaim a share.", "cause"),
    ("preempted_pods_total", "Pods that those decisions chose.", "cause"),
    ("abandoned_gangs_total", "Gangs that were let go because only a part could be bound."),
    ("decision_duration_seconds", "Time to decide for one pod or gang.", "outcome"),
    ("binding_duration_seconds", "Time from a decision until the pod is seen bound."),
    ("wait_duration_seconds", "Time from a pod's creation until it is bound."),
    ("admission_duration_seconds", "Time that the webhook took to answer.", "verdict"),
)

AGENT_METRICS = (*AGENT.values(), *CHIP.values(), *CONTAINER.values())
SCHEDULER_METRICS = tuple(SCHEDULER.values())
