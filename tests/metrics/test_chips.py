"""What the exporter says of simulated chips, in every set of names."""

import pytest

from metrics.pages import MIB


def on(*models):
    return pytest.mark.parametrize("node", models, indirect=True)


@on("a100")
def test_a_gpus_figures_are_in_base_units_and_in_dcgms(node):
    page = node.start()
    assert page.chip("memory_total_bytes", 1) == 80 * 1024 * MIB
    assert page.chip("power_watts", 1) == page.value("DCGM_FI_DEV_POWER_USAGE", gpu=1) == 61.3
    assert page.chip("core_clock_hertz") == 1410e6
    assert page.value("DCGM_FI_DEV_SM_CLOCK", gpu=0) == 1410
    millijoules = page.value("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", gpu=0)
    assert millijoules == pytest.approx(1000 * page.chip("energy_joules_total"))
    parts = (page.value(f"DCGM_FI_DEV_FB_{each}", gpu=0) for each in ("FREE", "USED", "RESERVED"))
    assert sum(parts) == 80 * 1024
    assert (page.chip("links_up"), page.chip("links_down")) == (12, 0)
    assert page.find("DCGM_FI_DEV_GPU_TEMP", gpu=1)[0].labels == {
        "gpu": "1",
        "UUID": node.server.uuids[1],
        "pci_bus_id": "00000000:2A:00.0",
        "device": "nvidia1",
        "modelName": "NVIDIA A100-SXM4-80GB",
        "Hostname": "node-0",
        "hostname": "node-0",
        "DCGM_FI_DRIVER_VERSION": "580.95.05",
    }
    assert "# TYPE DCGM_FI_DEV_PCIE_REPLAY_COUNTER counter\n" in page.text
    assert page.find("hami_host_gpu_memory_controller_utilization_ratio", zone="vGPU")
    assert "hami_vgpu_memory_buffer_bytes" in page.unsupported()
    assert not page.find("machine_npu_nums")
    assert page.complaints() == []


@on("910c")
def test_an_npus_figures_are_in_base_units_and_in_npu_exporters(node):
    page = node.start()
    assert page.chip("memory_total_bytes") == 64 * 1024 * MIB
    assert page.value("npu_chip_info_hbm_total_memory", id=0) == 64 * 1024
    assert page.chip("voltage_volts") == page.value("npu_chip_info_voltage", id=0) == 0.8
    assert page.value("npu_chip_info_aicore_current_freq", id=0) == 1850
    # Two dies share a meter, so a sum over our name is the node's power.
    assert page.chip("power_watts") * 2 == page.value("npu_chip_info_power", id=0) == 164.3
    counts = [page.value(f"machine_{each}_nums") for each in ("npu", "healthy_npu", "card")]
    assert counts == [16, 16, 8]
    assert page.find("npu_chip_info_temperature", id=1)[0].labels == {
        "id": "1",
        "model_name": "Ascend910-Ascend-V1",
        "vdie_id": node.server.uuids[1],
        "pcie_bus_info": "0000:9F:00.0",
        "namespace": "",
        "pod_name": "",
        "container_name": "",
    }
    assert not page.find("DCGM_FI_DEV_GPU_TEMP")
    assert page.complaints() == []


@pytest.mark.parametrize(
    ("node", "lacking", "present"),
    [
        ("2080ti", "kubexpu_chip_ecc_corrected_errors_total", "DCGM_FI_DEV_GPU_UTIL"),
        ("310p", "npu_chip_info_hbm_ecc_single_bit_error_cnt", "npu_chip_info_used_memory"),
        ("910b", "npu_chip_info_total_memory", "npu_chip_info_hbm_utilization"),
    ],
    indirect=["node"],
)
def test_what_a_chip_cannot_report_is_absent_and_listed(node, lacking, present):
    page = node.start()
    assert lacking in page.unsupported()
    assert page.find(present)
    assert not [name for name in page.unsupported() if page.find(name)]
    (chip, *_) = node.readings().chips
    known = {name for name in chip.telemetry.__struct_fields__ if name not in chip.unsupported}
    assert all(getattr(chip.telemetry, name) is not None for name in known)
    assert all(getattr(chip.telemetry, name) is None for name in chip.unsupported)


@on("910b")
def test_a_fault_that_repeats_shows_and_a_healed_chip_reads_healthy(node):
    node.start()
    code = {"code": "80E18402", "effect": "outage"}
    for times in (1, 2):
        node.fault(0, "80E18402")
        page = node.until(lambda page: page.chip("healthy") == 0)
        assert page.chip("fault_active", **code) == 1
        assert page.value("npu_chip_info_error_code", id=0) == 0x80E18402
        assert page.value("npu_chip_info_health_status", id=0) == 0
        node.fault(0, "clear")
        page = node.until(lambda page: page.chip("healthy") == 1)
        assert page.chip("faults_total", **code) == page.chip("outages_total") == times
        assert page.chip("fault_active") is page.value("npu_chip_info_error_code", id=0) is None
    assert page.chip("outages_total", 1) == 0


@on("v100")
def test_a_hung_or_lost_gpu_has_no_figures_and_stops_no_other(node):
    node.start(0.3)
    node.fault(0, "hang")
    node.fault(1, "lost")
    node.fault(2, "48")
    page = node.until(
        lambda page: (
            page.chip("reading_fresh") == page.chip("reading_fresh", 1) == 0
            and page.chip("reading_fresh", 3) == page.chip("reading_fresh", 4) == 1
            and page.chip("links_down", 3) > 0
            and page.chip("ecc_uncorrected_errors_total", 2) == 1
            and page.value("DCGM_FI_DEV_XID_ERRORS", gpu=2, err_code=48) == 48
        )
    )
    for index in (0, 1):
        assert page.chip("temperature_celsius", index) is None
        assert page.value("DCGM_FI_DEV_GPU_UTIL", gpu=index) is None
    assert page.value("DCGM_FI_DEV_XID_ERRORS", gpu=0) is None
    assert page.value("DCGM_FI_DEV_XID_ERRORS", gpu=4) == 0
    assert page.chip("reading_age_seconds") >= 0.9
    hung, lost, *_ = node.readings().chips
    assert "has not answered" in hung.problem
    assert "NVML returned" in lost.problem
    assert hung.telemetry.power_watts is hung.recent.memory_mib[-1] is None
    node.fault(0, "clear")
    node.until(lambda page: page.chip("temperature_celsius"))


@on("a100")
def test_other_names_can_be_chosen_and_history_cut(node):
    page = node.start(0.2, names=["hami"])
    assert {each.name.partition("_")[0] for each in page.samples} == {"kubexpu", "hami"}
    assert not any(name.startswith("DCGM") for name in page.unsupported())
    node.until(lambda _: len(node.readings().chips[0].recent.memory_mib) > 2)
    for points in (0, 2):
        assert len(node.readings(f"?recent={points}").chips[0].recent.compute_percent) == points
    for bad in ("-1", "many", "", "9" * 5000, "%C2%B2"):
        assert node.agent.fetch(f"/readings?recent={bad}")[0] == 400
