"""Checks compute shares by throughput, against the same workload on a whole card."""

from collections.abc import Mapping
from contextlib import ExitStack

from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.host.verify.tenants import Step, TenantError, Tenants
from kubexpu.model.chips import Chip

# Wider than the limiter's own error, since throughput also moves with clocks and context switches.
_TOLERANCE_POINTS = 5
# A share is evened out over about this long, which counts for more in a short measurement.
_UNEVEN_SECONDS = 0.1
_ALONE, _CONTENDED = (25,), (30, 60)
_MEMORY = "--memory 1536Mi"
# CANN's operator library: a parameter that this chip does not support, or no binary for it.
_OPERATOR_UNAVAILABLE = (range(161000, 162000), range(561000, 562000))


class ShareChecks:
    """Call `whole_card` first: the others are measured against it."""

    def __init__(self, tenants: Tenants, seconds: int) -> None:
        self._tenants = tenants
        self._seconds = seconds
        # The first second loads the kernel and raises the clocks.
        self._script = f'"$@" libraries work 1 wait work {seconds} wait'
        self._baseline: tuple[Chip, float] | None = None

    def whole_card(self) -> Finding:
        with self._tenants.start(self._script) as tenant:
            libraries, warm_up = tenant.reports()
            if libraries.missing:
                return not_checked(
                    f"the workload needs {' and '.join(libraries.missing)}, which did not load; "
                    "install CANN's operator package for this chip",
                )
            if lacks_operator(warm_up):
                return not_checked(
                    f"this CANN cannot multiply matrices on this chip (code {warm_up.code}); "
                    "install its operator package for the chip",
                )
            tenant.resume()
            rate = rate_of(*tenant.reports(self._seconds))
            chip = self._tenants.chip_of(tenant)
        self._baseline = chip, rate
        return judged(
            True,
            f"{rate:.1f} kernels a second over {self._seconds} s on card {chip.index}",
            kernels_per_second=round(rate, 1),
        )

    def alone(self) -> Finding:
        return self._measure(_ALONE)

    def contended(self) -> Finding:
        return self._measure(_CONTENDED)

    def _measure(self, shares: tuple[int, ...]) -> Finding:
        if self._baseline is None:
            return not_checked("the workload did not run on a whole card")
        whole_chip, whole_rate = self._baseline
        with ExitStack() as stack:
            tenants = [
                stack.enter_context(self._tenants.start(self._script, f"{_MEMORY} --cores {share}"))
                for share in shares
            ]
            for tenant in tenants:
                tenant.reports()
            chip, *others = {self._tenants.chip_of(tenant) for tenant in tenants}
            if others or chip.model != whole_chip.model:
                return not_checked(
                    f"the slices were not put on one {whole_chip.model}; try again on an idle host",
                )
            for tenant in tenants:
                tenant.resume()
            rates = [rate_of(*tenant.reports(self._seconds)) for tenant in tenants]
        got = {share: 100 * rate / whole_rate for share, rate in zip(shares, rates, strict=True)}
        return judge_shares(chip, got, self._seconds)


def judge_shares(chip: Chip, got: Mapping[int, float], seconds: int) -> Finding:
    """`got` has the percent of the whole card's throughput, by share."""
    tolerance = max(_TOLERANCE_POINTS, round(100 * _UNEVEN_SECONDS / seconds))
    results = " and ".join(f"{share}% got {percent:.1f}%" for share, percent in got.items())
    return judged(
        all(abs(percent - share) <= tolerance for share, percent in got.items()),
        f"on card {chip.index}, {results} of the whole card's throughput; "
        f"expected within {tolerance} points",
        **{f"percent_at_{share}": round(percent, 1) for share, percent in got.items()},
    )


def lacks_operator(work: Step) -> bool:
    return any(work.code in codes for codes in _OPERATOR_UNAVAILABLE)


def rate_of(work: Step) -> float:
    if work.code:
        raise TenantError(f"the workload failed with code {work.code}")
    return work.launches / work.seconds
