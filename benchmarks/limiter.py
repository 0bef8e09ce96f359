"""What libkubexpu.so adds to a call, to a process's start and to a lone tenant's work."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct, to_builtins

from kubexpu.limiter import LIBRARY_NAME, CardLimit, link_slice, write_slice
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path
from kubexpu.sandbox import cards

SOURCES = Path(__file__).with_name("_limiter")
IDLE_UUID = "GPU-00000000-0000-0000-0000-000000000000"
LIBRARIES = {
    Vendor.ASCEND: ("libascendcl.so", "libdcmi.so"),
    Vendor.NVIDIA: ("libcuda.so.1", "libnvidia-ml.so.1"),
}
MODELS = {Vendor.ASCEND: "910b", Vendor.NVIDIA: "a100"}
CALL_ROUNDS, START_ROUNDS, WORK_ROUNDS = 7, 101, 5
KERNEL_US = 50

Environment = dict[str, str]


class Figure(Struct, frozen=True):
    vendor: Vendor
    case: str
    unit: str
    baseline: float
    limited: float
    added: float
    target: float | None


class Host:
    """One vendor's driver, and slices of its first card."""

    def __init__(self, vendor: Vendor, directory: Path, uuid: str, search: Sequence[Path]) -> None:
        self.vendor, self.directory, self.uuid = vendor, directory, uuid
        self.unlimited = {"LD_LIBRARY_PATH": ":".join(map(str, search))}

    def slice(self, cores: int = 0) -> Environment:
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        card = CardLimit(uuid=self.uuid, index=0, memory_mib=1 << 20, core_percent=cores)
        # As in a pod, where a tenant with cores of 0 must keep looking out for neighbours.
        mounts = write_slice(directory, self.vendor, [card], commons=directory / "commons")
        link_slice(directory, mounts)
        return self.unlimited | {"LD_PRELOAD": str(directory / LIBRARY_NAME)}


def idle_host(vendor: Vendor, directory: Path) -> Host:
    build = ["cc", "-O2", f"-DASCEND={int(vendor is Vendor.ASCEND)}"]
    compute, management = (directory / name for name in LIBRARIES[vendor])
    driver = ["-shared", "-fPIC", str(SOURCES / "idle_driver.c"), "-o", str(compute)]
    subprocess.run([*build, *driver], check=True)
    program = [str(SOURCES / "calls.c"), "-o", str(directory / "calls"), "-ldl", "-pthread"]
    subprocess.run([*build, *program], check=True)
    management.symlink_to(compute)
    return Host(vendor, directory, IDLE_UUID, [directory])


def simulated_host(vendor: Vendor, directory: Path) -> Host:
    server, root, state = cards.server(MODELS[vendor]), directory / "root", directory / "state"
    cards.install(server, root, state, seed="bench", plain=True)
    search = [*cards.library_dirs(server, root), cards.install_cann(root, state)]
    return Host(vendor, directory, cards.accounts(state)[0].uuid, search)


def in_turn(
    measure: Callable[[Environment], float],
    host: Host,
    limited: Callable[[], Environment],
    rounds: int,
) -> tuple[float, float]:
    """The medians without the limiter and with it. Taking turns gives both the same noise."""
    pairs = [(measure(host.unlimited), measure(limited())) for _ in range(rounds)]
    baseline, with_limiter = map(statistics.median, zip(*pairs, strict=True))
    return baseline, with_limiter


def printed(command: Sequence[str | Path], environment: Environment) -> float:
    return statistics.median(map(float, subprocess.check_output(command, env=environment).split()))


def cpu_microseconds(command: Sequence[str | Path], environment: Environment) -> float:
    _, status, used = os.wait4(os.posix_spawn(command[0], tuple(command), environment), 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return (used.ru_utime + used.ru_stime) * 1e6


def call_figures(host: Host) -> Iterator[Figure]:
    cases = [
        ("launch, cores 0", 0, "launch", 20),
        ("launch, cores 100", 100, "launch", 20),
        ("launch, capped at 50", 50, "launch", None),
        ("allocate and free 4 MiB", 0, f"allocate {4 << 20} 1", 150),
        ("  with 100,000 live", 0, f"allocate {4 << 20} 100000", 150),
        ("allocate and free 4 KiB", 0, "allocate 4096 1", 150),
        ("  with 100,000 live", 0, "allocate 4096 100000", 150),
        ("the same from a pool", 0, "pooled 4096 1", 150),
        ("  with 100,000 live", 0, "pooled 4096 100000", 150),
    ]
    for case, cores, arguments, target in cases:
        measure = partial(printed, [host.directory / "calls", *arguments.split()])
        baseline, limited = in_turn(measure, host, partial(host.slice, cores), CALL_ROUNDS)
        yield Figure(host.vendor, case, "ns", baseline, limited, limited - baseline, target)


def start_figures(host: Host) -> Iterator[Figure]:
    cases = [
        ("start, first in its slice", "start", host.slice),
        ("start, later", "start", host.slice().copy),
        ("start, later and capped", "start", host.slice(50).copy),
        ("start, no card used", "idle", host.slice().copy),
    ]
    for case, mode, tenant in cases:
        command: list[str | Path] = [host.directory / "calls", mode]
        for unit, measure, target in (
            ("us", partial(cpu_microseconds, command), 5000),
            ("KiB", partial(printed, [*command, "memory"]), 2048),
        ):
            baseline, limited = in_turn(measure, host, tenant, START_ROUNDS)
            yield Figure(host.vendor, case, unit, baseline, limited, limited - baseline, target)


def work_figures(host: Host) -> Iterator[Figure]:
    def percent_busy(environment: Environment) -> float:
        command = [str(native_path("workload/cardprobe")), host.vendor, "busy", "1", str(KERNEL_US)]
        report = json.loads(subprocess.check_output(command, env=environment))
        return float(report["launches"] * KERNEL_US / report["seconds"] / 1e4)

    for cores in (0, 100):
        baseline, limited = in_turn(percent_busy, host, partial(host.slice, cores), WORK_ROUNDS)
        lost = 100 * (1 - limited / baseline)
        yield Figure(
            host.vendor, f"throughput lost, cores {cores}", "%", baseline, limited, lost, 1
        )


def figures() -> Iterator[Figure]:
    for vendor in Vendor:
        with tempfile.TemporaryDirectory() as directory:
            idle = idle_host(vendor, Path(directory))
            yield from call_figures(idle)
            yield from start_figures(idle)
            yield from work_figures(simulated_host(vendor, Path(directory)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench limiter", description=__doc__)
    parser.add_argument("--json", action="store_true")
    if parser.parse_args().json:
        print(json.dumps(to_builtins(list(figures())), indent=1))
        return
    print("Throughput is of a simulated card; the rest is over a driver that does nothing.\n")
    print(f"{'':42}{'baseline':>10}{'limited':>10}{'cost':>10}{'target':>8}")
    for each in figures():
        digits = 2 if each.unit == "%" else 1
        numbers = "".join(f"{n:10.{digits}f}" for n in (each.baseline, each.limited, each.added))
        print(
            f"{each.vendor:8}{each.case:30}{each.unit:4}{numbers}{each.target or '':>8}", flush=True
        )


if __name__ == "__main__":
    main()
