"""Tenants of known load. Each allocates once, and then launches without pause or does nothing."""

from typing import NamedTuple

from cluster.harness import ASCEND, GPU, vnpu

MODELS = ("a100", "910b", "310p")
NODES = NVIDIA_NODE, ASCEND_NODE, HARD_NODE = "node-0", "node-1", "node-2"
MIG_COMMANDS = "nvidia-smi -i 5 -mig 1 && nvidia-smi mig -i 5 -cgi 3g.40gb -C"
MIG = "nvidia.com/mig-3g.40gb"
UNPLACEABLE = {ASCEND: 4, "cpu": 10_000}


class Tenant(NamedTuple):
    name: str
    node: str
    limits: dict
    holding: str
    mib: int
    compute: float | None
    """The part of the chip's time that it must get. None where the driver cannot tell."""
    limit_mib: int | None = None
    first: str = ""

    @property
    def command(self):
        vendor = "nvidia" if self.node == NVIDIA_NODE else "ascend"
        work = "hold" if self.compute == 0 else "busy 3600 20000"
        return f"cardprobe {vendor} {self.first} alloc {self.mib} {work}"


def gpu_slice(mib, cores):
    return {GPU: 1, "nvidia.com/gpumem": mib, "nvidia.com/gpucores": cores}


TENANTS = (
    Tenant("whole-gpu", NVIDIA_NODE, {GPU: 1}, "whole", 10240, 1),
    Tenant("gpu-20", NVIDIA_NODE, gpu_slice(4096, 20), "slice", 2048, 0.2, 4096),
    Tenant("gpu-50", NVIDIA_NODE, gpu_slice(8192, 50), "slice", 6144, 0.5, 8192),
    Tenant("whole-npu", ASCEND_NODE, {ASCEND: 1}, "whole", 20480, 1),
    Tenant("npu-30", ASCEND_NODE, vnpu(8, 30), "slice", 4096, 0.3, 8192),
    Tenant("npu-idle", ASCEND_NODE, vnpu(4, 40), "slice", 1024, 0, 4096, first="alloc 5000"),
    Tenant("vnpu", HARD_NODE, {"huawei.com/npu-core": 4}, "split", 3072, 0.5),
    Tenant("mig", NVIDIA_NODE, {MIG: 1}, "split", 30720, None),
)
