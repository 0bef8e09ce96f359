"""Runs every check on each vendor's cards."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kubexpu.host.verify import discovery
from kubexpu.host.verify.memory import MemoryChecks
from kubexpu.host.verify.report import (
    Check,
    Finding,
    Report,
    Verdict,
    anonymous,
    judged,
    not_checked,
)
from kubexpu.host.verify.shares import ShareChecks
from kubexpu.host.verify.tenants import TenantError, Tenants


def verify_host(
    root: Path, run: Sequence[str | Path], *, seconds: int, progress: Callable[[str], None]
) -> Report:
    """`run` is the `kubexpu run` command for the cards whose driver is under `root`."""
    progress("Checking: discovery")
    drivers, problems = discovery.discover(root)
    chips = [chip for driver in drivers for chip in driver.inventory.chips]
    checks = [
        Check(
            name="discovery",
            vendor=None,
            verdict=problem.verdict,
            detail=anonymous(problem.detail, chips),
        )
        for problem in problems
    ]
    for driver in drivers:
        checks += _verify_cards(Tenants(run, driver.inventory), seconds, progress)
    return Report(versions=discovery.versions(root, drivers), checks=checks)


def _verify_cards(
    tenants: Tenants, seconds: int, progress: Callable[[str], None]
) -> Iterator[Check]:
    inventory = tenants.inventory

    def check(name: str, find: Callable[[], Finding]) -> Check:
        progress(f"Checking {inventory.vendor}: {name}")
        try:
            finding = find()
        except TenantError as error:
            finding = judged(False, anonymous(str(error), inventory.chips))
        return Check(
            name=name,
            vendor=inventory.vendor,
            verdict=finding.verdict,
            detail=finding.detail,
            figures=finding.figures,
        )

    yield check("discovery", lambda: discovery.describe_cards(inventory))
    yield (opening := check("a whole card opens", lambda: discovery.open_whole_card(tenants)))

    memory, shares = MemoryChecks(tenants), ShareChecks(tenants, seconds)
    no_card = not_checked("the check of a whole card failed")
    for name, find in {
        "a slice shows its own size": memory.view,
        "memory cap, one process": memory.one_process,
        "memory cap, two processes": memory.two_processes,
        "memory cap, cleared environment": memory.cleared_environment,
        "throughput of a whole card": shares.whole_card,
        "compute share, alone": shares.alone,
        "compute share, contended": shares.contended,
    }.items():
        yield check(name, find if opening.verdict is Verdict.PASSED else lambda: no_card)
