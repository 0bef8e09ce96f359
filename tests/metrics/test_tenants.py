"""Tenants of known load, against the chips' own accounts."""

import os

import pytest
from cluster.harness import eventually

from benchmarks._tenants import Load, Tenant
from kubexpu.limiter import USAGE_NAME
from kubexpu.model.metrics import AGENT_METRICS
from kubexpu.sandbox import cards
from metrics.pages import MIB

BUSY = Load(kernel_us=1000, batch=20)
A_FIFTH = Load(kernel_us=1000, batch=10, pause_us=40_000)


def agrees_with_the_chips(node, hosted, points):
    """Over the same three seconds, each tenant's counter grew by what its chip says that it got."""

    def totals():
        page = node.until(lambda page: page.tenant("compute_seconds_total", [*hosted][-1]))
        return [page.tenant("compute_seconds_total", pod) or 0 for pod in hosted]

    def agrees():
        before = totals()
        shares = node.server.shares(list(hosted.values()), 3)
        for pod, start, end, (share,) in zip(hosted, before, totals(), shares, strict=True):
            assert (end - start) / 3 * 100 == pytest.approx(share, abs=points), pod
        return True

    for running in hosted.values():
        running.go()
    return eventually(agrees, 40)


@pytest.mark.parametrize("node", ["910b", "a100"], indirect=True)
def test_each_tenant_of_a_shared_chip_has_its_own_figures(node):
    hosted = node.host(capped=Tenant(25, BUSY), unlimited=Tenant(0, A_FIFTH))
    node.host(idle=Tenant(10, BUSY))
    node.start(0.25)
    assert agrees_with_the_chips(node, hosted, points=6)

    page, (chip, *_) = node.page(), cards.accounts(node.server.state)
    held = {each.pid: each.memory_bytes for each in chip.processes}
    memory = held[hosted["capped"].processes[0].pid]
    assert page.tenant("memory_used_bytes", "capped") == memory > 0
    assert page.tenant("memory_limit_bytes", "capped") == 4096 * MIB
    assert page.tenant("compute_share_ratio", "capped") == 0.25
    assert page.tenant("compute_share_ratio", "unlimited") is None
    assert page.tenant("compute_used_ratio", "idle") == 0
    assert page.tenant("throttled_seconds_total", "capped") > 1.5
    assert page.tenant("throttled_seconds_total", "idle") == 0
    assert page.chip("compute_booked_ratio") == 0.35
    assert page.chip("memory_booked_bytes") == 3 * 4096 * MIB
    assert page.chip("tenants") == page.value("hami_gpu_shared_count", device_index=0) == 3
    assert page.chip("unattributed_memory_bytes") == 0
    assert page.value("hami_vgpu_memory_used_bytes", namespace="team", pod="capped") == memory
    assert page.value("hami_vgpu_core_allocated_ratio", pod="capped", container_index=0) == 25
    if node.server.vendor == "ascend":
        assert page.value("container_npu_used_memory", pod_name="capped") == memory / MIB
        assert page.value("npu_chip_info_power", pod_name="not_displayed_for_multi_pod")
        percent = page.value("xpu_vnpu_mem_util", pod_uuid="uid-capped", vnpu_core_limit=25)
        assert percent == round(memory / MIB / 65536 * 100, 2)
        assert page.value("xpu_vnpu_num") == 3

    labels = {each.name: set(each.labels) for each in AGENT_METRICS}
    ours = (each for each in page.samples if each.name.startswith("kubexpu_"))
    assert all(set(each.labels) == labels[each.name] for each in ours)
    assert page.complaints() == []
    capped = next(each for each in node.readings().chips[0].tenants if each.pod == "capped")
    assert capped.window.memory_peak_bytes == memory
    assert 0.1 < capped.window.compute_peak_ratio < 0.45
    assert capped.window.watched_seconds >= 3


@pytest.mark.parametrize("node", ["910b"], indirect=True)
def test_ascend_tenants_without_a_share_are_told_apart_and_never_held(node):
    hosted = node.host(lone=Tenant(0, A_FIFTH), chip=1)
    hosted |= node.host(heavy=Tenant(0, Load(kernel_us=500)), light=Tenant(0, A_FIFTH))
    node.host(idle=Tenant(0, BUSY))
    node.start(0.25)
    assert agrees_with_the_chips(node, hosted, points=10)
    page = node.page()
    assert page.tenant("throttled_seconds_total", "heavy") == 0
    assert page.tenant("compute_seconds_total", "idle") == 0


@pytest.mark.parametrize("node", ["910b"], indirect=True)
def test_a_usage_file_that_is_scribbled_on_or_old_spoils_no_timed_neighbours_figures(node):
    hosted = node.host(old=Tenant(10, BUSY), liar=Tenant(10, BUSY), honest=Tenant(30, BUSY))
    # The length that a limiter without totals gives it.
    os.truncate(hosted["old"].directory / USAGE_NAME, 8 * (3 + 64 + 64 * 1024))
    hosted["honest"].go()
    before = node.start(0.25).tenant("throttled_seconds_total", "liar")
    with (hosted["liar"].directory / USAGE_NAME).open("r+b") as file:
        file.seek(129 * 4096 + 64)
        file.write(b"\x7f" * 32)
    page = node.until(lambda page: page.tenant("throttled_seconds_total", "liar") > before)
    assert page.tenant("throttled_seconds_total", "liar") < 10
    assert page.tenant("allocations_refused_total", "liar") == 0
    assert page.tenant("throttled_seconds_total", "old") is None
    assert page.tenant("memory_used_bytes", "old") > 0
    node.until(lambda page: 0.25 < (page.tenant("compute_used_ratio", "honest") or 0) < 0.35)
