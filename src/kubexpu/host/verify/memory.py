"""Checks that a slice's processes get its memory, and no more."""

from collections.abc import Sequence

from kubexpu.host.run import view
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.host.verify.tenants import Step, Tenants
from kubexpu.model.chips import Vendor

_LARGEST_CAP_MIB = 4096
CHUNK_MIB = 64
# What a process may lose to its context, and to the padding and rounding of its chunks.
_OVERHEAD_MIB = 1024
_OUT_OF_MEMORY = {Vendor.ASCEND: 207001, Vendor.NVIDIA: 2}


class MemoryChecks:
    def __init__(self, tenants: Tenants) -> None:
        self._tenants = tenants
        smallest_mib = min(chip.memory_mib for chip in tenants.inventory.chips)
        self._cap_mib = min(_LARGEST_CAP_MIB, smallest_mib * 3 // 4)
        self._overfill = overfill(self._cap_mib)

    def view(self) -> Finding:
        (info,) = self._run('"$@" info wait')
        return judged(
            (info.devices, info.total_mib) == (1, self._cap_mib),
            f"a slice of {self._cap_mib} MiB sees {info.devices} of the host's "
            f"{len(self._tenants.inventory.chips)} cards, with {info.total_mib} MiB",
            cap_mib=self._cap_mib,
            cards=info.devices,
            total_mib=info.total_mib,
        )

    def one_process(self) -> Finding:
        """Fills the slice twice, so that memory that is not credited back shows."""
        steps = self._run(f'"$@" {self._overfill} free {self._overfill} wait')
        middle = len(steps) // 2
        first, again = steps[:middle], steps[middle + 1 :]
        if _granted_mib(again) < _granted_mib(first):
            return judged(
                False,
                f"got {_granted_mib(first)} MiB, and after freeing it only {_granted_mib(again)}",
                allocated_mib=_granted_mib(first),
                after_free_mib=_granted_mib(again),
            )
        return self._judge("one process", again, processes=1)

    def two_processes(self) -> Finding:
        # The second starts once the first has reported, and the first then waits on our pipe.
        script = f"""
            "$@" alloc {self._cap_mib // 3} wait | {{
                while read -r line; do
                    case $line in *'"wait"'*) break ;; *) echo "$line" ;; esac
                done
                "$@" {self._overfill} wait
            }}"""
        return self._judge("two processes together", self._run(script), processes=2)

    def cleared_environment(self) -> Finding:
        if obstacle := view.obstacle():
            return not_checked(
                f"no mount namespace can be had here ({obstacle}), so kubexpu run keeps the cap "
                "in the environment, and a process that clears it escapes",
            )
        # Without its search path, CANN does not load at all.
        script = f'env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$@" {self._overfill} wait'
        return self._judge("a process under env -i", self._run(script), processes=1)

    def _run(self, script: str) -> list[Step]:
        with self._tenants.start(script, f"--memory {self._cap_mib}Mi") as tenant:
            return tenant.reports()

    def _judge(self, who: str, allocations: Sequence[Step], *, processes: int) -> Finding:
        vendor = self._tenants.inventory.vendor
        return judge_cap(who, vendor, self._cap_mib, allocations, processes=processes)


def overfill(cap_mib: int) -> str:
    """Steps that pass the cap. Not until refused: that could take the whole card."""
    return f"alloc {CHUNK_MIB} " * (cap_mib // CHUNK_MIB + 2)


def judge_cap(
    who: str, vendor: Vendor, cap_mib: int, allocations: Sequence[Step], *, processes: int = 1
) -> Finding:
    got_mib, refusal = _granted_mib(allocations), allocations[-1].code
    least_mib = max(CHUNK_MIB, cap_mib - processes * _OVERHEAD_MIB)
    expected = _OUT_OF_MEMORY[vendor]
    ending = f"then code {refusal}" if refusal else "and no refusal"
    return judged(
        least_mib <= got_mib <= cap_mib and refusal == expected,
        f"{who} got {got_mib} MiB, {ending}; "
        f"expected {least_mib} to {cap_mib} MiB, then code {expected} (out of memory)",
        cap_mib=cap_mib,
        allocated_mib=got_mib,
        code=refusal,
    )


def _granted_mib(allocations: Sequence[Step]) -> int:
    return sum(step.mib if step.code == 0 else step.allocated_mib for step in allocations)
