"""Through NVIDIA's own bindings, which know the real layouts."""

import pynvml
import pytest
from simcard.rig import MIB, isolated

from kubexpu.sandbox import cards


def start(host):
    # The bindings then find the library by its SONAME.
    host.library("libnvidia-ml.so.1")
    pynvml.nvmlInit()
    return [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]


@pytest.mark.parametrize(
    ("model", "count", "name", "memory_mib", "capability"),
    [
        ("2080ti", 4, "NVIDIA GeForce RTX 2080 Ti", 11019, (7, 5)),
        ("v100", 8, "Tesla V100-SXM2-32GB", 32768, (7, 0)),
        ("a100", 8, "NVIDIA A100-SXM4-80GB", 81920, (8, 0)),
    ],
)
@isolated
def test_each_model_enumerates(make_host, model, count, name, memory_mib, capability):
    host = make_host(model)
    gpus = start(host)
    assert len(gpus) == count
    assert pynvml.nvmlDeviceGetName(gpus[0]) == name
    assert pynvml.nvmlDeviceGetCudaComputeCapability(gpus[0]) == capability
    assert pynvml.nvmlDeviceGetMinorNumber(gpus[0]) != 0
    address = pynvml.nvmlDeviceGetPciInfo(gpus[0]).busId[4:].lower()
    assert (host.root / "sys/bus/pci/devices" / address / "vendor").read_text() == "0x10de\n"

    first = pynvml.nvmlDeviceGetMemoryInfo(gpus[0])
    second = pynvml.nvmlDeviceGetMemoryInfo(gpus[0], pynvml.nvmlMemory_v2)
    assert first.total == second.total == memory_mib * MIB
    assert first.used == second.reserved > 0
    assert second.used == 0
    if model == "a100":
        assert pynvml.nvmlDeviceGetMigMode(gpus[0]) == [0, 0]
    else:
        with pytest.raises(pynvml.NVMLError_NotSupported):
            pynvml.nvmlDeviceGetMigMode(gpus[0])


@isolated
def test_a_node_is_known_by_its_number_and_not_its_name(make_host):
    host = make_host("a100")
    host.keep_nodes("nvidia0")
    (host.root / "dev/nvidia0").rename(host.root / "dev/nvidia7")
    (gpu,) = start(host)
    assert pynvml.nvmlDeviceGetIndex(gpu) == 0
    assert pynvml.nvmlDeviceGetUUID(gpu) == cards.accounts(host.state)[2].uuid


@isolated
def test_without_the_control_node_the_driver_is_not_loaded(make_host):
    host = make_host("a100")
    (host.root / "dev/nvidiactl").unlink()
    with pytest.raises(pynvml.NVMLError_DriverNotLoaded):
        start(host)


@isolated
def test_an_xid_reaches_only_those_who_listen_to_its_gpu(make_host):
    host = make_host("a100")
    gpus = start(host)
    events = pynvml.nvmlEventSetCreate()
    pynvml.nvmlDeviceRegisterEvents(gpus[3], pynvml.nvmlEventTypeXidCriticalError, events)
    cards.inject_fault(host.state, 2, "31")
    cards.inject_fault(host.state, 3, "48")

    event = pynvml.nvmlEventSetWait(events, 0)
    assert (pynvml.nvmlDeviceGetIndex(event.device), event.eventData) == (3, 48)
    with pytest.raises(pynvml.NVMLError_Timeout):
        pynvml.nvmlEventSetWait(events, 1)

    cards.inject_fault(host.state, 3, "lost")
    assert pynvml.nvmlEventSetWait(events, 0).eventData == 79
    with pytest.raises(pynvml.NVMLError_GpuIsLost):
        pynvml.nvmlDeviceGetUUID(gpus[3])
