"""Single driver calls under a share."""

import struct
import time
from pathlib import Path

import pytest
from limiter.harness import OUT, Slice, packed, running

from kubexpu.agent.metrics.tallies import read_tally
from kubexpu.limiter import CardLimit, write_slice
from kubexpu.model.chips import Vendor

MS = 1_000_000
KERNEL = 1


class Tenant:
    def __init__(self, server, cores):
        self.is_cuda = server.vendor is Vendor.NVIDIA
        self.directory = server.directory / "slice"
        self.directory.mkdir()
        limit = CardLimit(uuid=server.uuids[0], index=0, memory_mib=4096, core_percent=cores)
        write_slice(self.directory, server.vendor, [limit])
        self.puppet = Slice(server, self.directory).puppet()
        self.must = self.puppet.must
        self.unused = self.must("posix_memalign", OUT, 8, 4096)

    def stream(self):
        if self.is_cuda:
            return self.must("cuStreamCreate", OUT, 1)
        return self.must("aclrtCreateStream", OUT)

    def stored(self, layout, *fields):
        """The address, in the tenant, of these fields."""
        address, size = self.unused, struct.calcsize(layout)
        self.unused += size
        self.puppet.call("memcpy", address, packed(layout, *fields), size)
        return address

    def launch(self, stream, nanoseconds):
        word = self.stored("Q", nanoseconds)
        if self.is_cuda:
            call = ("cuLaunchKernel", KERNEL, 1, 1, 1, 1, 1, 1, 0, stream, packed("Q", word), 0)
        else:
            call = ("aclrtLaunchKernel", KERNEL, 1, word, 8, stream)
        return self.puppet.call(*call)[0]

    def wait(self, stream):
        self.must("cuStreamSynchronize" if self.is_cuda else "aclrtSynchronizeStream", stream)

    def begin_capture(self, stream):
        self.must("cuStreamBeginCapture_v2" if self.is_cuda else "aclmdlRICaptureBegin", stream, 0)

    def end_capture(self, stream):
        if not self.is_cuda:
            return self.must("aclmdlRICaptureEnd", stream, OUT)
        graph = self.must("cuStreamEndCapture", stream, OUT)
        return self.must("cuGraphInstantiateWithFlags", OUT, graph, 0)

    def paid_until(self):
        return struct.unpack_from("<q", (self.directory / "turns-0").read_bytes(), 16)[0]

    def has_paid_until(self, moment):
        deadline = time.monotonic() + 3
        while self.paid_until() < moment and time.monotonic() < deadline:
            time.sleep(0.002)
        return self.paid_until() >= moment

    def is_charged_for(self, call, wall_time_ns):
        before = self.paid_until()
        self.must(*call)
        return self.has_paid_until(before + wall_time_ns)

    def threads(self):
        return list(Path(f"/proc/{self.puppet.process.pid}/task").iterdir())


@pytest.fixture(params=["910b", "a100"])
def host(request, tmp_path):
    with running(request.param, tmp_path) as server:
        yield server


def cuda_launches(tenant, word, graph, stream):
    values, shape = tenant.stored("Q", word), (1, 1, 1, 1, 1, 1, 0)
    for suffix in ("", "_ptsz"):
        for handle in (stream, 0):
            yield f"cuLaunchKernel{suffix}", KERNEL, *shape, handle, values, 0
            yield f"cuLaunchCooperativeKernel{suffix}", KERNEL, *shape, handle, values
            yield f"cuLaunchKernelEx{suffix}", packed("7IQ16x", *shape, handle), KERNEL, values, 0
            yield f"cuGraphLaunch{suffix}", graph, handle


def cann_launches(tenant, word, model, stream):
    values, described = tenant.stored("Q", word), tenant.stored("QQI20x", word, 0, 8)
    for_aicpu = tenant.stored("QQQI4x", word, 0, 0, 8)
    for layer in ("", "Impl"):
        yield f"aclrtLaunchKernel{layer}", KERNEL, 1, word, 8, stream
        yield f"aclrtLaunchKernelV2{layer}", KERNEL, 1, word, 8, 0, stream
        yield f"aclrtLaunchKernelWithConfig{layer}", KERNEL, 1, stream, 0, word, 0
        yield f"aclrtLaunchKernelWithHostArgs{layer}", KERNEL, 1, stream, 0, word, 8, 0, 0
        yield f"aclrtLaunchKernelWithArgsArray{layer}", KERNEL, 1, stream, 0, values
        yield f"aclmdlRIExecuteAsync{layer}", model, stream
        yield f"aclmdlRIExecute{layer}", model, 10_000
    yield "rtKernelLaunch", KERNEL, 1, word, 8, 0, stream
    yield "rtKernelLaunchWithFlag", KERNEL, 1, described, 0, stream, 0
    yield "rtKernelLaunchWithFlagV2", KERNEL, 1, described, 0, stream, 0, 0
    yield "rtKernelLaunchWithHandle", KERNEL, 0, 1, described, 0, stream, 0
    yield "rtKernelLaunchWithHandleV2", KERNEL, 0, 1, described, 0, stream, 0
    yield "rtVectorCoreKernelLaunch", KERNEL, 1, described, 0, stream, 0, 0
    yield "rtVectorCoreKernelLaunchWithHandle", KERNEL, 0, 1, described, 0, stream, 0
    yield "rtLaunchKernelByFuncHandle", KERNEL, 1, word, stream
    yield "rtLaunchKernelByFuncHandleV2", KERNEL, 1, word, stream, 0
    yield "rtsLaunchCpuKernel", KERNEL, 1, stream, 0, for_aicpu
    yield "rtKernelLaunchEx", word, 8, 0, stream
    yield "rtAicpuKernelLaunchWithFlag", KERNEL, 1, described, 0, stream, 0
    yield "rtAicpuKernelLaunchExWithArgs", 0, "name", 1, for_aicpu, 0, stream, 0
    yield "rtCpuKernelLaunchWithFlag", "library", "name", 1, described, 0, stream, 0
    yield "rtLaunchKernelByFuncHandleV3", KERNEL, 1, described, stream, 0
    yield "rtsLaunchKernelWithConfig", KERNEL, 1, stream, 0, word, 0
    yield "rtsLaunchKernelWithDevArgs", KERNEL, 1, stream, 0, word, 8, 0
    yield "rtsLaunchKernelWithHostArgs", KERNEL, 1, stream, 0, word, 8, 0, 0
    yield "rtLaunchKernelWithArgsArray", KERNEL, 1, stream, 0, values
    yield "rtFftsPlusTaskLaunch", word, stream
    yield "rtFftsPlusTaskLaunchWithFlag", word, stream, 0
    yield "rtStarsTaskLaunch", word, 8, stream
    yield "rtStarsTaskLaunchWithFlag", word, 8, stream, 0
    yield "rtGeneralCtrl", packed("3Q", word, stream, 0), 3, 2
    yield "rtGeneralCtrl", packed("2Q", word, stream), 2, 3
    yield "rtGeneralCtrl", packed("3Q", word, 8, stream), 3, 6
    yield "rtGeneralCtrl", packed("4Q", word, 8, stream, 0), 4, 11
    yield "rtModelExecute", model, stream, 0
    yield "rtModelExecuteAsync", model, stream, 0
    yield "rtModelExecuteSync", model, stream, 0, 10_000
    yield "rtsModelExecuteAsync", model, stream
    yield "rtsModelExecute", model, 10_000


def test_every_way_to_launch_is_charged(host):
    tenant = Tenant(host, cores=2)
    stream = tenant.stream()
    tenant.begin_capture(stream)
    tenant.launch(stream, MS)
    graph = tenant.end_capture(stream)
    tenant.launch(stream, 0)
    launches = cuda_launches if tenant.is_cuda else cann_launches

    # At 2%, a millisecond takes 50 to earn.
    for call in launches(tenant, tenant.stored("Q", MS), graph, stream):
        assert tenant.is_charged_for(call, 40 * MS), call[0]


def test_streams_that_wait_for_each_other_are_charged_one_after_the_other(tmp_path):
    with running("a100", tmp_path) as host:
        tenant = Tenant(host, cores=1)
        first, second = tenant.stream(), tenant.stream()
        event = tenant.must("cuEventCreate", OUT, 0)
        tenant.launch(first, 0)
        before = tenant.paid_until()
        tenant.launch(first, 15 * MS)
        tenant.must("cuEventRecord", event, first)
        tenant.must("cuStreamWaitEvent", second, event, 0)
        tenant.launch(second, 15 * MS)

        # At 1%, the two take three seconds to earn. Laid over each other, they would take half.
        assert tenant.has_paid_until(before + 2700 * MS)


def test_a_capture_survives_the_timing_of_other_streams(host):
    tenant = Tenant(host, cores=50)
    captured, other = tenant.stream(), tenant.stream()
    assert tenant.launch(captured, 20 * MS) == 0
    tenant.begin_capture(captured)
    for _ in range(5):
        assert tenant.launch(other, 10 * MS) == 0
        assert tenant.launch(captured, 60_000 * MS) == 0
        time.sleep(0.01)

    assert tenant.end_capture(captured)
    # Nothing that was captured has run, so there is no debt of minutes.
    assert tenant.paid_until() < time.monotonic_ns() + 10_000 * MS


@pytest.mark.parametrize("prefix", ["rt", "rts"])
def test_a_model_is_charged_when_it_runs_and_not_while_it_is_built(tmp_path, prefix):
    with running("910b", tmp_path) as host:
        tenant = Tenant(host, cores=2)
        bound, plain = tenant.stream(), tenant.stream()
        model = tenant.must("rtModelCreate", OUT, 0)
        tenant.must(f"{prefix}ModelBindStream", model, bound, 0)
        assert tenant.launch(bound, MS) == 0
        tenant.must(f"{prefix}ModelUnbindStream", model, bound)
        tenant.launch(plain, 0)

        assert tenant.is_charged_for(("rtModelExecute", model, bound, 0), 40 * MS)


def test_a_debt_outlives_the_context_that_ran_it_up(host):
    tenant = Tenant(host, cores=10)
    stream, start = tenant.stream(), time.monotonic()
    tenant.launch(stream, 70 * MS)
    tenant.wait(stream)
    if tenant.is_cuda:
        tenant.must("cuDevicePrimaryCtxReset_v2", 0)
        tenant.must("cuCtxSetCurrent", tenant.must("cuDevicePrimaryCtxRetain", OUT, 0))
    else:
        tenant.must("aclrtResetDeviceForce", 0)
        tenant.must("aclrtSetDevice", 0)

    assert tenant.launch(tenant.stream(), MS) == 0
    assert time.monotonic() - start > 0.4


def test_a_release_that_ends_no_context_forgives_no_work(host):
    tenant = Tenant(host, cores=2)
    stream = tenant.stream()
    tenant.launch(stream, 0)
    before = tenant.paid_until()
    tenant.launch(stream, 200 * MS)
    if tenant.is_cuda:
        tenant.must("cuDevicePrimaryCtxRetain", OUT, 0)
        tenant.must("cuDevicePrimaryCtxRelease_v2", 0)
    else:
        tenant.must("aclrtSetDevice", 0)
        tenant.must("aclrtResetDevice", 0)

    # At 2% that takes ten seconds to earn. Running far past its forecast excuses none of it.
    assert tenant.has_paid_until(before + 9000 * MS)


def test_other_streams_go_on_while_a_kernel_waits_for_its_peer(host):
    tenant = Tenant(host, cores=30)
    receiving, computing = tenant.stream(), tenant.stream()
    group_of_two = 0xC011 << 48 | 1 << 40 | 2 << 32
    tenant.launch(receiving, group_of_two | MS)

    # The peer never comes. Held for the 250 ms of a stuck kernel each, these would take 50 s.
    deadline = time.monotonic() + 25
    assert all(
        tenant.launch(computing, 50_000) == 0 and time.monotonic() < deadline for _ in range(200)
    )


def test_launches_are_refused_if_the_share_cannot_be_kept(host):
    tenant = Tenant(host, cores=50)
    (tenant.directory / "turns-0").unlink()

    assert tenant.launch(tenant.stream(), MS) == (800 if tenant.is_cuda else 507000)
    assert "turns-0 cannot be used: No such file" in tenant.puppet.process.stderr.readline()


@pytest.mark.parametrize("cores", [0, 100])
def test_a_lone_tenant_with_no_cap_is_not_timed(host, cores):
    tenant = Tenant(host, cores)
    stream = tenant.stream()
    # Under a gate, the second would wait for the first.
    assert [tenant.launch(stream, 3_600_000 * MS) for _ in range(3)] == [0, 0, 0]
    assert len(tenant.threads()) == 1


def test_spot_checks_beside_a_neighbour_disturb_no_capture_stream_or_context(tmp_path):
    with running("910b", tmp_path) as server:
        tenant = Tenant(server, 0)
        (chip := tenant.directory / "chip-0").mkdir()
        (chip / "other.terms").write_text("kubexpu-terms 1\ncore_percent 0\nend\n")
        (chip / "other.turns").touch()
        plain, captured = tenant.stream(), tenant.stream()
        assert tenant.launch(plain, 20 * MS) == 0
        tenant.begin_capture(captured)
        assert tenant.launch(captured, 500 * MS) == tenant.launch(plain, 20 * MS) == 0
        tenant.end_capture(captured)
        tenant.wait(plain)
        tenant.must("aclrtDestroyStream", plain)
        tally = read_tally(str(tenant.directory / "usage"), 0)
        assert 0.04 <= tally.estimated_seconds < 0.4
        assert tally.held_seconds == tally.timed_seconds == 0

        assert tenant.launch(captured, 20 * MS) == 0
        tenant.must("aclrtResetDevice", 0)
        tenant.must("aclrtSetDevice", 0)
        assert tenant.launch(tenant.stream(), MS) == 0


def test_the_watcher_takes_no_signal_and_lets_the_program_end(host):
    tenant = Tenant(host, cores=50)
    tenant.launch(tenant.stream(), 60_000 * MS)
    process = tenant.puppet.process
    [watcher] = [task for task in tenant.threads() if task.name != str(process.pid)]
    status = dict(line.split(":\t") for line in (watcher / "status").read_text().splitlines())
    unblockable = 1 << 8 | 1 << 18
    assert int(status["SigBlk"], 16) & 0x7FFFFFFF | unblockable == 0x7FFFFFFF

    process.stdin.close()
    assert process.wait(30) == 0
