"""The figures of tenants on vNPUs and MIG instances."""

import pytest
from cluster.harness import eventually
from simcard.rig import isolated
from vendors.test_partitioners import Node

from benchmarks._metrics.node import exporting
from kubexpu.agent.ledger import ContainerGrant, Grant, Ledger
from kubexpu.model.usage import Usage
from metrics.pages import MIB, Page


def granted(node, directory, *templates):
    """Makes them all, and gives the first to the pod p."""
    own, *_ = node.cut(*templates)
    vendor, booking = node.driver.inventory.vendor, {own.chip: Usage(slices=1)}
    main = ContainerGrant(reference="claim", vendor=vendor, chips=(own.chip,), partitions=(own,))
    grant = Grant(version=2, pod_uid="u", pod="team/p", containers={"main": main}, booking=booking)
    Ledger(directory / "ledger").record(grant)
    return own


@isolated
def test_a_910b_tells_nothing_of_a_vnpus_use_and_no_figure_is_made_up(tmp_path):
    node = Node(tmp_path, "910b")
    own = granted(node, tmp_path, "vir10_3c_32g")

    def measured():
        page = Page(agent.fetch("/metrics")[1].decode())
        return page.value("vnpu_pod_total_memory", pod_name="p") and page

    with node.tenant(node.cutter.edits([own])), exporting(tmp_path, 0.5) as agent:
        page = eventually(measured, 30)
    assert page.tenant("memory_limit_bytes", "p") == own.takes.memory_mib * MIB
    assert page.tenant("memory_used_bytes", "p") is page.tenant("compute_used_ratio", "p") is None


@pytest.mark.parametrize(
    ("model", "small", "half", "share"),
    [("310p", "vir02", "vir04", 1 / 2), ("a100", "1g.10gb", "3g.40gb", 3 / 7)],
)
@isolated
def test_a_partitions_tenant_has_its_part_of_the_chip(tmp_path, model, small, half, share):
    node = Node(tmp_path, model)
    own = granted(node, tmp_path, half, small)

    def measured():
        page = Page(agent.fetch("/metrics")[1].decode())
        return page.tenant("memory_used_bytes", "p", holding="split") and page

    with node.tenant(node.cutter.edits([own])), exporting(tmp_path, 0.5) as agent:
        page = eventually(measured, 30)
        (account,) = (each for each in node.account().partitions if each.processes)
    used = account.processes[0].memory_bytes
    assert page.tenant("memory_used_bytes", "p") == used > 1000 * MIB
    assert page.tenant("memory_limit_bytes", "p") == account.memory_bytes
    assert page.chip("memory_booked_bytes") == account.memory_bytes
    assert page.tenant("compute_share_ratio", "p") == round(share, 4)
    assert page.complaints() == []
    if model == "310p":
        assert page.tenant("compute_used_ratio", "p") == 0
        assert page.value("vnpu_pod_used_memory", pod_name="p", v_dev_id=own.slot) == used / 1024
        assert page.value("xpu_vnpu_mode") == 1
    else:
        assert page.tenant("compute_used_ratio", "p") is page.chip("utilization_ratio") is None
        lacking = {"kubexpu_container_compute_used_ratio", "kubexpu_chip_utilization_ratio"}
        assert lacking <= page.unsupported()
        assert page.value("DCGM_FI_DEV_FB_USED", GPU_I_PROFILE=half, pod="p") > 1000
        assert page.value("DCGM_FI_DEV_FB_USED", GPU_I_PROFILE=small) < 100
        assert page.value("hami_mig_device_info", pod="p", mig_uuid=own.id, profile=half) == 1
