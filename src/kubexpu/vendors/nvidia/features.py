"""The node labels of GPU Feature Discovery, with its spelling."""

from collections.abc import Sequence

from kubexpu.vendors.hostfiles import HostFiles, pci_directory
from kubexpu.vendors.nvidia.gpus import Gpu

_MODES_BY_PCI_CLASS = {"0x0300": "graphics", "0x0302": "compute"}


def feature_labels(
    host: HostFiles, gpus: Sequence[Gpu], family: str, driver: str, cuda: int | None
) -> dict[str, object]:
    """`gpus` are of one model, since a node has only one set of these keys."""
    gpu = gpus[0]
    major, minor = gpu.capability or (None, None)
    labels: dict[str, object] = {
        "gpu.present": True,
        "gpu.product": gpu.chip.model,
        "gpu.count": len(gpus),
        "gpu.memory": gpu.total_mib,
        "gpu.family": family,
        "gpu.compute.major": major,
        "gpu.compute.minor": minor,
        "gpu.machine": host.text("/sys/class/dmi/id/product_name") or "unknown",
        "gpu.mode": _mode(host, gpu),
        "gpu.clique": gpu.clique,
        # These three describe nvidia.com/gpu, which is always a whole card here.
        "gpu.replicas": 1,
        "gpu.sharing-strategy": "none",
        "mps.capable": False,
        "mig.capable": gpu.mig_capable,
        "vgpu.present": gpu.is_vgpu,
        **_version_labels(driver, cuda),
    }
    return {f"nvidia.com/{key}": value for key, value in labels.items()}


def _mode(host: HostFiles, gpu: Gpu) -> str:
    pci_class = host.text(f"{pci_directory(gpu.pci_address)}/class") if gpu.pci_address else ""
    return _MODES_BY_PCI_CLASS.get(pci_class[:6], "unknown")


def _version_labels(driver: str, cuda: int | None) -> dict[str, object]:
    """Each version has two spellings, of which the shorter is deprecated but still selected on."""
    labels: dict[str, object] = {"cuda.driver-version.full": driver}
    names = (("major", "major"), ("minor", "minor"), ("revision", "rev"))
    for (name, old_name), part in zip(names, driver.split("."), strict=False):
        labels[f"cuda.driver-version.{name}"] = labels[f"cuda.driver.{old_name}"] = part
    if cuda:
        major, minor = cuda // 1000, cuda % 1000 // 10
        labels["cuda.runtime-version.full"] = f"{major}.{minor}"
        labels["cuda.runtime-version.major"] = labels["cuda.runtime.major"] = major
        labels["cuda.runtime-version.minor"] = labels["cuda.runtime.minor"] = minor
    return labels
