"""The driver for NVIDIA GPUs."""

import logging
import posixpath
import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pynvml
from msgspec import structs

from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.edits import ContainerEdits, DeviceNode
from kubexpu.model.topology import Links
from kubexpu.vendors.driver import Driver, DriverError, Listener, Port
from kubexpu.vendors.faults import FaultTable, Reading
from kubexpu.vendors.hostfiles import HostFiles, pci_directory
from kubexpu.vendors.labels import valid_labels
from kubexpu.vendors.loader import load_library
from kubexpu.vendors.nvidia.features import feature_labels
from kubexpu.vendors.nvidia.gpus import Gpu, compute_processes, handle_of, if_known, read_gpus
from kubexpu.vendors.nvidia.health import XidEvents, examine_gpu
from kubexpu.vendors.nvidia.installation import (
    NVML,
    driver_libraries,
    installed_version,
    other_driver_files,
    search_path,
    with_driver,
)
from kubexpu.vendors.nvidia.links import find_links
from kubexpu.vendors.nvidia.mig import MigPartitioner
from kubexpu.vendors.nvidia.nodes import UVM, common_nodes, gpu_node, gpu_path
from kubexpu.vendors.nvidia.resets import plan_reset
from kubexpu.vendors.nvidia.sensors import NvidiaSensors
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Hardware, Profile, Row, first_match, load_profile, row_labels
from kubexpu.vendors.recall import BootNote, find_chips
from kubexpu.vendors.resets import ResetPlan
from kubexpu.vendors.sensors import Sensors

log = logging.getLogger(__name__)


def open_nvidia(host: HostFiles, notes: Path | None) -> Driver | None:
    """None on a host without the driver, or without GPUs."""
    host = with_driver(host)
    directories = search_path(host)
    library = host.find(NVML, directories)
    if library is None:
        return None
    # pynvml asks for the library by name, and so gets the one that is loaded here.
    load_library(host, library, directories)
    note = BootNote(notes / "nvidia.json", list[Gpu]) if notes else None
    try:
        pynvml.nvmlInit()
        version = pynvml.nvmlSystemGetDriverVersion()
        gpus = find_chips(partial(read_gpus, host), note, lambda gpu: gpu.chip.uuid)
    except pynvml.NVMLError as error:
        raise DriverError(f"NVML returned {error.value}: {error}") from error
    gpus.sort(key=lambda gpu: gpu.chip.index)
    return NvidiaDriver(host, gpus, find_links(gpus, notes), version) if gpus else None


class NvidiaDriver:
    def __init__(self, host: HostFiles, gpus: Sequence[Gpu], links: Links, version: str) -> None:
        self._links = links
        self._host = host
        self._version = version
        self._events = XidEvents()
        self._gpus = {gpu.chip.id: gpu for gpu in gpus}
        self.sensors: Sensors = NvidiaSensors(self._gpus, version)
        model = statistics.mode(gpu.chip.model for gpu in gpus)
        self._typical = [gpu for gpu in gpus if gpu.chip.model == model]
        if len(self._typical) < len(gpus):
            log.warning("this node has several GPU models; its labels describe the %s", model)
        self.use_profile(None)

    @property
    def partitioner(self) -> MigPartitioner:
        return MigPartitioner(self, self._host, self._gpus)

    def use_profile(self, own: ProfileFile | None) -> None:
        profile = load_profile(self._host, Vendor.NVIDIA, Profile[Row], own)
        self.fault_table = FaultTable(profile.fault)
        gpus, model = list(self._gpus.values()), self._typical[0].chip.model
        capability = ".".join(map(str, self._typical[0].capability or ()))
        hardware = Hardware(chip_name=model, chips=len(gpus), capability=capability)
        self._family = first_match(profile.family, hardware)
        self._server = first_match(
            profile.server, structs.replace(hardware, family=self._family.name)
        )
        # A profile's own links win: in a virtual machine the driver may see none.
        topology = self._server.topology
        self.inventory = Inventory(
            vendor=Vendor.NVIDIA,
            server=self._server.name,
            resource="nvidia.com/gpu",
            topology=structs.replace(topology, links=topology.links or self._links),
            chips=tuple(gpu.chip for gpu in gpus),
        )

    def labels(self) -> dict[str, str]:
        model = self._typical[0].chip.model
        values = {"chip_name": model, "product": model.lower().removeprefix("nvidia ")}
        cuda = if_known(pynvml.nvmlSystemGetCudaDriverVersion)
        features = feature_labels(self._host, self._typical, self._family.name, self._version, cuda)
        return valid_labels(features | row_labels((self._family, self._server), values))

    def enable_sharing(self, chip: Chip) -> None:
        """In its default compute mode a GPU serves any number of containers."""

    def edits(self, chips: Sequence[Chip]) -> ContainerEdits:
        own = [node for chip in chips for node in self._nodes(self._gpus[chip.id])]
        common = common_nodes(self._host)
        if not any(node.path == UVM for node in common):
            log.warning("CUDA needs %s; as root, run `nvidia-modprobe -u -c 0`", UVM)
        version = installed_version(self._host) or self._version
        libraries = driver_libraries(self._host, version)
        directories = {posixpath.dirname(library.container_path) for library in libraries}
        return ContainerEdits(
            devices=(*own, *common),
            files=(*libraries, *other_driver_files(self._host, version)),
            library_dirs=tuple(sorted(directories)),
            # NVIDIA's runtime adds whatever GPUs this names, and CUDA images set it to `all`.
            env={"NVIDIA_VISIBLE_DEVICES": "void"},
        )

    def process_memory(self, chip: Chip) -> dict[int, int]:
        try:
            handle = handle_of(chip.uuid)
            processes = [
                *compute_processes(handle),
                *(if_known(pynvml.nvmlDeviceGetGraphicsRunningProcesses_v3, handle) or ()),
            ]
        except pynvml.NVMLError as error:
            raise DriverError(f"NVML returned {error.value}: {error}") from error
        # A process of both kinds is in both lists, with its whole figure in each.
        return {process.pid: process.usedGpuMemory or 0 for process in processes}

    def examine(self, chip: Chip) -> Reading:
        return examine_gpu(chip.uuid)

    def listen(self, chip: Chip, listener: Listener) -> None:
        self._events.listen(chip.uuid, listener)

    def plan_reset(self, chip: Chip) -> ResetPlan:
        return plan_reset(self.inventory, chip, self._gpus[chip.id].capability)

    def port(self, chip: Chip) -> Port:
        """A GPU has no address of its own."""
        return Port()

    def device_files(self, chip: Chip) -> list[Path]:
        gpu = self._gpus[chip.id]
        return [self._host.locate(path) for path in (gpu_path(gpu.minor), *self._drm_paths(gpu))]

    def visibility(self, chips: Sequence[Chip]) -> dict[str, str]:
        # CUDA numbers cards in an order of its own, so only the UUID is safe.
        return {"CUDA_VISIBLE_DEVICES": ",".join(chip.uuid for chip in chips)}

    def _nodes(self, gpu: Gpu) -> list[DeviceNode]:
        return [gpu_node(self._host, gpu.minor), *map(self._host.device_node, self._drm_paths(gpu))]

    def _drm_paths(self, gpu: Gpu) -> list[str]:
        drm = f"{pci_directory(gpu.pci_address)}/drm" if gpu.pci_address else None
        names = map(posixpath.basename, self._host.glob(drm, "*") if drm else ())
        return self._host.existing(f"/dev/dri/{name}" for name in names)
