"""What holds for both vendors, judged by the chip's own account."""

import fcntl
import subprocess
import sys
import time
from pathlib import Path

import pytest
from limiter.harness import BAD_DEVICE, OUT, reports, running

from kubexpu.limiter import LIMITS_NAME, USAGE_NAME
from kubexpu.model.chips import Vendor
from kubexpu.sandbox import cards

LIMIT = 2048


def allocation(server, mib):
    if server.vendor is Vendor.ASCEND:
        return "aclrtMallocAlign32", OUT, mib << 20, 0
    return "cuMemAlloc_v2", OUT, mib << 20


def release_call(server):
    return "aclrtFree" if server.vendor is Vendor.ASCEND else "cuMemFree_v2"


def hold_mib(puppet, server, mib):
    return puppet.must(*allocation(server, mib))


def free_mib(puppet, server):
    query = ("aclrtGetMemInfo", 1) if server.vendor is Vendor.ASCEND else ("cuMemGetInfo_v2",)
    return puppet.must(*query, OUT, OUT)[0] >> 20


@pytest.mark.parametrize("chunk", [1, 3, 64])
def test_a_tenant_gets_close_to_its_limit_and_no_further(server, chunk):
    (filled,) = server.slice(LIMIT).probe(f"fill {chunk} hold")
    assert filled["code"] == server.out_of_memory
    assert LIMIT - chunk - 4 < server.used_mib() <= server.peak_mib() <= LIMIT


@pytest.mark.parametrize("model", cards.server_names())
def test_every_models_context_is_measured(model, tmp_path):
    with running(model, tmp_path) as server:
        (info,) = server.slice(LIMIT).probe("info hold")
        assert info["free_mib"] == LIMIT - server.used_mib() < LIMIT


def test_a_full_slice_leaves_its_neighbour_alone(server):
    server.slice(8192).probe("fill 256 hold")
    assert server.slice(8192).probe("alloc 7000 alloc 8192") == [
        {"step": "alloc", "mib": 7000, "code": 0},
        {"step": "alloc", "mib": 8192, "code": server.out_of_memory},
    ]


def test_queries_show_the_slice(server):
    tenant = server.slice(LIMIT)
    tenant.probe("alloc 500 hold")
    (info,) = tenant.probe("info hold")
    assert (info["total_mib"], info["free_mib"]) == (LIMIT, LIMIT - server.used_mib())


def test_a_limit_above_the_card_shows_the_card(server):
    tenant = server.slice(1 << 20)
    limited = tenant.probe("info")
    del tenant.environment["LD_PRELOAD"]
    assert limited == tenant.probe("info")


def test_freed_and_refused_memory_is_credited(server):
    first, _, _, _, second = server.slice(LIMIT).probe("fill 1 free alloc 9999 free fill 1")
    assert first == second


def test_racing_processes_share_one_limit(server):
    tenant = server.slice(4096)
    for racer in [tenant.start_probe("fill 6 hold") for _ in range(6)]:
        assert reports(racer)[0]["code"] == server.out_of_memory
    assert 4096 - 8 < server.used_mib() <= server.peak_mib() <= 4096


@pytest.mark.parametrize("linked_by", ["program", "python module"])
@pytest.mark.parametrize(
    ("model", "cann"), [("910b", "8.0"), ("910b", "8.5"), ("910b", "9.2"), ("a100", None)]
)
def test_racing_threads_that_link_the_driver_share_one_limit(tmp_path, model, cann, linked_by):
    with running(model, tmp_path, cann=cann) as server:
        race_threads(server, tmp_path, linked_by)


def race_threads(server, tmp_path, linked_by):
    ascend = server.vendor is Vendor.ASCEND
    tenant = server.slice(LIMIT)
    search = tenant.environment["LD_LIBRARY_PATH"]
    command = [tmp_path / "churn"]
    build = ["cc", Path(__file__).with_name("churn.c"), "-o", *command, "-pthread", "-fPIC"]
    build += [f"-DASCEND={int(ascend)}", "-l:libascendcl.so" if ascend else "-l:libcuda.so.1"]
    build += [f"-Wl,-rpath-link,{search}", *(f"-L{path}" for path in server.library_dirs)]
    if linked_by == "python module":  # whose libraries are out of RTLD_NEXT's reach
        build.append("-shared")
        command = [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{command[0]}').main()"]
    subprocess.run(build, check=True)

    churn = tenant.start(*command)
    assert churn.stdout.readline() == f"refused with {server.out_of_memory}\n"
    assert LIMIT - 256 < server.peak_mib() <= LIMIT
    assert tenant.probe("info hold")[0]["free_mib"] == LIMIT - server.used_mib()


def test_tenants_that_start_together_measure_their_own_contexts(server):
    starters = [server.slice(LIMIT).start_probe("info alloc 900 hold") for _ in range(8)]
    free = {reports(starter)[0]["free_mib"] for starter in starters}
    assert free == {server.slice(LIMIT).probe("info")[0]["free_mib"]}


@pytest.mark.parametrize("pid", ["pid + 40000", "0"])
def test_a_context_is_measured_whatever_pids_the_driver_lists(server, pid):
    server.slice(LIMIT).probe("hold")
    server.slice(LIMIT).probe("alloc 300 hold")
    neighbours_mib = server.used_mib()

    (info,) = server.slice(LIMIT).with_quirk(f"LISTED_PID={pid}").probe("info hold")
    assert info["free_mib"] == LIMIT - (server.used_mib() - neighbours_mib)


def test_processes_that_start_together_are_not_refused_on_a_guess(server):
    context_mib = LIMIT - server.slice(LIMIT).free_mib()
    tenant = server.slice(4 * (context_mib + 2))
    starters = [tenant.start_probe("alloc 1 hold") for _ in range(4)]
    assert [reports(starter)[0]["code"] for starter in starters] == [0] * 4


def test_no_kill_leaves_a_charge_or_a_lock_behind(server):
    """Each victim is the first of its slice, so some die while measuring their context."""
    room = server.slice(LIMIT).room_mib()
    for delay_us in range(0, 6000, 300):
        tenant = server.slice(LIMIT)
        victim = tenant.start_probe("fill 1 free " * 50 + "hold")
        time.sleep(delay_us / 1e6)
        victim.kill()
        victim.wait()
        with (tenant.directory / USAGE_NAME).open("r+b") as usage:
            fcntl.lockf(usage, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert tenant.room_mib() == room


def test_when_the_chip_runs_out_first_its_answer_stands_and_nothing_stays_charged(server):
    greedy = server.slice(1 << 20).puppet()
    tenant = server.slice(LIMIT)
    puppet = tenant.puppet()
    room = free_mib(puppet, server)
    hog = hold_mib(greedy, server, free_mib(greedy, server) // 2 * 2 - 100)
    assert free_mib(puppet, server) == free_mib(greedy, server) <= 101

    assert puppet.call(*allocation(server, 512))[0] == server.out_of_memory
    if server.vendor is Vendor.NVIDIA:
        assert puppet.call("cuMemAllocAsync", OUT, 512 << 20, 0)[0] == server.out_of_memory
    assert tenant.probe("alloc 1")[0]["code"] == server.out_of_memory  # No room for its context.

    greedy.must(release_call(server), hog)
    assert free_mib(puppet, server) == room
    hold_mib(puppet, server, room)


def test_a_process_with_no_room_for_its_context_never_reaches_the_chip(server):
    tenant = server.slice(LIMIT)
    tenant.probe("fill 64 hold")
    late = tenant.start_probe("alloc 1")
    assert reports(late)[0]["code"] == server.out_of_memory
    assert "a context takes" in late.stderr.read()


def test_a_slice_smaller_than_a_context_is_refused_and_holds_nothing(server):
    (refused,) = server.slice(16).probe("alloc 1 hold")
    assert refused["code"] == server.out_of_memory
    assert server.used_mib() == 0


def test_a_context_is_charged_even_if_it_cannot_be_measured(nvidia):
    (nvidia.library_dirs[0] / "libnvidia-ml.so.1").unlink()
    (info, _) = nvidia.slice(LIMIT).probe("info fill 64 hold")
    assert info["free_mib"] == LIMIT - 640
    assert nvidia.peak_mib() <= LIMIT


@pytest.mark.parametrize("ending", ["kill", "exec", "kill after fork"])
def test_memory_comes_back_when_a_process_ends(server, ending):
    tenant = server.slice(LIMIT)
    room = tenant.room_mib()
    puppet = tenant.puppet()
    hold_mib(puppet, server, 1024)
    if ending == "kill after fork":
        puppet.must("fork")
    assert tenant.room_mib() < room - 512

    if ending == "exec":
        puppet.must("exec")
    else:
        puppet.process.kill()
        puppet.process.wait()
    assert tenant.room_mib() == room


def test_a_forked_child_pays_for_itself_and_leaves_its_parents_charge_alone(server):
    tenant = server.slice(4096)
    puppet = tenant.puppet()
    inherited = hold_mib(puppet, server, 1024)
    room = free_mib(puppet, server)

    puppet.must("become_child")
    puppet.open(server.vendor)
    assert puppet.call(release_call(server), inherited)[0] != 0
    assert puppet.fill(*allocation(server, 64))[0] == server.out_of_memory
    assert 4096 - 64 < server.used_mib() <= server.peak_mib() <= 4096

    puppet.must("end_child")
    assert free_mib(puppet, server) == room


def test_a_process_that_closes_every_descriptor_stays_charged(server):
    tenant = server.slice(LIMIT)
    puppet = tenant.puppet()
    hold_mib(puppet, server, 1024)
    room = tenant.room_mib()
    puppet.must("close")
    assert tenant.room_mib() == room


def test_each_card_has_its_own_limit_however_they_are_numbered(server):
    tenant = server.slice({2: 1024, 5: LIMIT})
    ascend = server.vendor is Vendor.ASCEND
    tenant.environment["ASCEND_RT_VISIBLE_DEVICES"] = "2,3,5"
    tenant.environment["CUDA_VISIBLE_DEVICES"] = "5,3,2"
    limits = [tenant.probe(f"--device {n} info fill 64 hold")[0]["total_mib"] for n in (0, 2)]

    assert limits == ([1024, LIMIT] if ascend else [LIMIT, 1024])
    assert 1024 - 68 < server.peak_mib(2) <= 1024
    assert LIMIT - 68 < server.peak_mib(5) <= LIMIT


def test_a_card_outside_the_slice_is_refused(server):
    probe = server.slice({3: LIMIT}).start_probe("alloc 1 hold")
    assert reports(probe)[0]["code"] == BAD_DEVICE[server.vendor]
    assert "is not in this slice" in probe.stderr.readline()
    assert not any(chip.processes for chip in cards.accounts(server.state))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (LIMITS_NAME, None, "No such file"),
        (LIMITS_NAME, lambda text: "", "does not start with"),
        (LIMITS_NAME, lambda text: text.replace("limits 1", "limits 2"), "does not start with"),
        (LIMITS_NAME, lambda text: text.removesuffix("end\n"), "cut short"),
        (LIMITS_NAME, lambda text: text.replace("=2048", "=2Gi"), "lacks a valid"),
        (LIMITS_NAME, lambda text: text.replace("=2048", "=" + "9" * 30), "lacks a valid"),
        (LIMITS_NAME, lambda text: text.replace("card ", "cart "), "no card"),
        (USAGE_NAME, None, "No such file"),
        (USAGE_NAME, lambda text: "scribble", "damaged"),
    ],
)
def test_damaged_files_refuse_every_card_and_say_why(server, name, damage, cause):
    tenant = server.slice(LIMIT)
    path = tenant.directory / name
    text = path.read_text()
    path.unlink()
    if damage:
        path.write_text(damage(text))

    probe = tenant.start_probe("alloc 1 hold")
    assert reports(probe)[0]["code"] == BAD_DEVICE[server.vendor]
    complaint = probe.stderr.readline()
    assert str(path) in complaint
    assert cause in complaint
    assert server.processes() == []


def test_what_a_later_release_adds_to_the_limits_is_skipped(server):
    tenant = server.slice(LIMIT)
    path = tenant.directory / LIMITS_NAME
    text = path.read_text().replace("card ", "policy elastic\ncard priority=1 ")
    path.unlink()
    path.write_text(text)
    assert tenant.probe("info")[0]["total_mib"] == LIMIT
