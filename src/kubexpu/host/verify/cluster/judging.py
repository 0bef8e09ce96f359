"""Judges what the test pods saw.

From the driver alone a container gets its device nodes and the vendor's tool, and on NVIDIA also
CUDA. CANN must come with the image.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.host.inspect.capture import read_capture
from kubexpu.host.inspect.overview import ChipRow
from kubexpu.host.verify import memory, shares
from kubexpu.host.verify.cluster.manifests import SLICE_PERCENT
from kubexpu.host.verify.cluster.sighting import Sighting
from kubexpu.host.verify.report import Finding, Verdict, judged, not_checked
from kubexpu.model.chips import Vendor
from kubexpu.model.rank_table import table_requests
from kubexpu.model.units import counted

_TOOLS = {Vendor.NVIDIA: "nvidia-smi", Vendor.ASCEND: "npu-smi"}
_RUNTIMES = {Vendor.NVIDIA: "CUDA", Vendor.ASCEND: "CANN"}
_CANNOT_START = (126, 127)
_BRING_CANN = "give --image one with CANN and its operators for this chip, such as your jobs use"


class _Device(msgspec.Struct):
    device_id: str


class _Server(msgspec.Struct):
    device: list[_Device]


class _Table(msgspec.Struct):
    status: str
    server_list: list[_Server] = []


def own_chips(seen: Sighting) -> Finding:
    given = ", ".join(chip.id for chip in seen.chips) or "no card"
    views = dict(_views(seen))
    if wrong := [f"{witness} {view}" for witness, view in views.items() if view]:
        return judged(False, f"it was given {given}, but {'; '.join(wrong)}")
    detail = f"it sees {given} and no other, by {' and '.join(views)}"
    return judged(True, detail, cards=len(seen.chips))


def own_size(seen: Sighting) -> Finding:
    """For a soft slice. What a hard split shows is the driver's affair."""
    rows = _npu_rows(seen)
    totals = {_TOOLS[seen.vendor]: rows[0].memory_total_mib} if rows else {}
    if seen.has_runtime:
        totals[_RUNTIMES[seen.vendor]] = seen.named("info")[0].total_mib
    if not totals:
        return not_checked("nothing in the image can show its size")
    shown = " and ".join(f"{witness} shows {mib} MiB" for witness, mib in totals.items())
    return judged(
        set(totals.values()) == {seen.cap_mib},
        f"it has {seen.cap_mib} MiB, and {shown}",
        cap_mib=seen.cap_mib,
    )


def kernels(seen: Sighting) -> Finding:
    if lack := _lack(seen):
        return lack
    warm_up, work = seen.named("work")
    if seen.named("libraries")[0].missing or shares.lacks_operator(warm_up):
        return not_checked(f"the image's CANN has no matrix product for this chip; {_BRING_CANN}")
    if work.code:
        return judged(False, f"the workload failed with code {work.code}")
    rate = shares.rate_of(work)
    detail = f"{rate:.1f} kernels a second on card {seen.chips[0].index}"
    return judged(True, detail, kernels_per_second=round(rate, 1))


def memory_cap(seen: Sighting) -> Finding:
    before_free = takewhile(lambda step: step.step != "free", seen.named("alloc", "fill", "free"))
    return _lack(seen) or memory.judge_cap("it", seen.vendor, seen.cap_mib, [*before_free])


def compute_share(seen: Sighting, whole: Sighting, seconds: int, *, alone: bool) -> Finding:
    if seen.chips[0].model != whole.chips[0].model:
        return not_checked("the slice and the whole card were of different models")
    if (working := kernels(seen)).verdict is not Verdict.PASSED:
        return working
    percent = 100 * shares.rate_of(seen.named("work")[1]) / shares.rate_of(whole.named("work")[1])
    found = shares.judge_shares(seen.chips[0], {SLICE_PERCENT: percent}, seconds)
    if found.verdict is Verdict.FAILED and percent < SLICE_PERCENT and not alone:
        return not_checked(f"{found.detail}, but it had neighbours there")
    return found


def gang(members: Sequence[Sighting]) -> Finding:
    ranked = sorted(members, key=lambda each: each.pod.rank.number if each.pod.rank else -1)
    if faults := list(_gang_faults(ranked)):
        return judged(False, "; ".join(faults))
    cards = counted(sum(len(each.chips) for each in members), "card")
    told = "variables and rank table" if table_requests(ranked[0].pod) else "variables"
    detail = f"{len(members)} members with {cards} started together, with their ranks' {told}"
    return judged(True, detail, members=len(members))


def _gang_faults(ranked: Sequence[Sighting]) -> Iterator[str]:
    ranks = [each.pod.rank and each.pod.rank.number for each in ranked]
    if ranks != list(range(len(ranked))):
        yield f"its members have the ranks {ranks}"
    ids = [chip.id for each in ranked for chip in each.chips]
    if len(set(ids)) < len(ids):
        yield f"its members were given the same chip: {', '.join(ids)}"
    leader = ranked[0].pod.launch
    common = {"WORLD_SIZE": str(len(ids)), "MASTER_ADDR": leader and leader.pod_ip}
    table = [sorted(str(chip.index) for chip in each.chips) for each in ranked if each.chips]
    for rank, member in enumerate(ranked):
        due = common | ({"RANK": str(rank)} if member.chips else {})
        if member.variables != due:
            yield f"rank {rank} has the variables {member.variables}, and not {due}"
        if (view := own_chips(member)).verdict is Verdict.FAILED:
            yield f"rank {rank}: {view.detail}"
        if table_requests(member.pod) and (listed := _table_chips(member)) != table:
            yield f"the rank table of rank {rank} has the chips {listed}, and not {table}"


def _table_chips(seen: Sighting) -> list[list[str]]:
    try:
        servers = msgspec.json.decode(seen.sections["table"].text, type=_Table).server_list
    except (KeyError, msgspec.DecodeError):
        return []
    return [sorted(device.device_id for device in server.device) for server in servers]


def _views(seen: Sighting) -> Iterator[tuple[str, str | None]]:
    """Each witness in the container, and where it departs from the assignment."""
    devices, count = set(seen.sections["devices"].text.split()), len(seen.chips)
    # A GPU's minor and a vNPU's number are not in the node's report.
    is_known = seen.vendor is Vendor.ASCEND and not seen.is_split
    due = {f"/dev/davinci{chip.index}" for chip in seen.chips}
    right = devices == due if is_known else len(devices) == count
    yield "/dev", None if right else f"has {', '.join(sorted(devices)) or 'no card'}"
    if count and seen.sections["tool"].status not in _CANNOT_START:
        yield _TOOLS[seen.vendor], _tool_view(seen)
    if count and seen.steps[:-1] and not (seen.vendor is Vendor.ASCEND and _lacks_runtime(seen)):
        (info,) = seen.named("info")
        view = "does not load" if _lacks_runtime(seen) else f"finds {counted(info.devices, 'card')}"
        if info.code:
            view = f"refuses it with code {info.code}"
        yield _RUNTIMES[seen.vendor], None if (info.devices, info.code) == (count, 0) else view


def _tool_view(seen: Sighting) -> str | None:
    tool = seen.sections["tool"]
    if tool.status:
        return f"ends with status {tool.status}: {tool.first_line}"
    if seen.vendor is Vendor.ASCEND:
        rows = len(_npu_rows(seen))
        return None if rows == len(seen.chips) else f"lists {counted(rows, 'chip')}"
    listed = set(re.findall(r"\(UUID: (\S+)\)", tool.text))
    due = {name for chip in seen.chips for name in (chip.uuid, chip.id)}
    return None if listed == due else f"lists {', '.join(sorted(listed)) or 'none'}"


def _npu_rows(seen: Sighting) -> list[ChipRow]:
    try:
        return read_capture(seen.sections["tool"].text).chips
    except KubexpuError:
        return []


def _lacks_runtime(seen: Sighting) -> bool:
    missing = seen.named("libraries")[0].missing
    return any(name in missing for name in ("libcuda.so.1", "libascendcl.so"))


def _lack(seen: Sighting) -> Finding | None:
    """Why nothing could be allocated or launched."""
    if unrunnable := seen.sections.get("unrunnable"):
        return not_checked(
            f"the probe cannot run in this image ({unrunnable.first_line}); "
            "give --image one with a recent glibc"
        )
    if seen.vendor is Vendor.ASCEND and _lacks_runtime(seen):
        return not_checked(f"the image has no CANN, and the driver brings none; {_BRING_CANN}")
    return None if seen.has_runtime else not_checked(f"{_RUNTIMES[seen.vendor]} found no card")
