"""The node labels of GPU Feature Discovery, with its spelling."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from kubexpu.model.chips import Chip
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


def mig_labels(
    strategy: str, gpus: Mapping[Chip, Sequence[tuple[str, Any]] | None]
) -> dict[str, object]:
    """Each GPU has its MIG devices' profiles and NVML attributes, or None if MIG mode is off."""
    if strategy not in ("single", "mixed"):
        return {}
    devices = [device for own in gpus.values() for device in own or ()]
    counts, attributes = Counter(profile for profile, _ in devices), dict(devices)
    labels: dict[str, object] = {"mig.strategy": strategy}
    if strategy == "mixed":
        for profile, count in counts.items():
            stem = f"mig-{profile.replace('+', '.')}"
            labels |= _device_labels(stem, next(iter(gpus)), profile, count, attributes[profile])
    elif len(counts) == 1 and all(gpus.values()):
        ((profile, count),) = counts.items()
        labels |= _device_labels("gpu", next(iter(gpus)), profile, count, attributes[profile])
    elif any(own is not None for own in gpus.values()):
        product = f"{next(iter(gpus)).model} MIG INVALID"
        labels |= {"gpu.product": product, "gpu.count": 0, "gpu.replicas": 0, "gpu.memory": 0}
    return {f"nvidia.com/{key}": value for key, value in labels.items()}


def _device_labels(
    stem: str, gpu: Chip, profile: str, count: int, device: Any
) -> dict[str, object]:
    labels = {
        "product": f"{gpu.model} MIG {profile.replace('+', '.')}",
        "count": count,
        "replicas": 1,
        "sharing-strategy": "none",
        "memory": device.memorySizeMB,
        "multiprocessors": device.multiprocessorCount,
        "slices.gi": device.gpuInstanceSliceCount,
        "slices.ci": device.computeInstanceSliceCount,
        "engines.copy": device.sharedCopyEngineCount,
        "engines.decoder": device.sharedDecoderCount,
        "engines.encoder": device.sharedEncoderCount,
        "engines.jpeg": device.sharedJpegCount,
        "engines.ofa": device.sharedOfaCount,
    }
    return {f"{stem}.{key}": value for key, value in labels.items()}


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
