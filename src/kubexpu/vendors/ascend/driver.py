"""The driver for Ascend chips."""

import platform
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kubexpu.model.chips import Chip, Inventory, Vendor
from kubexpu.model.edits import ContainerEdits
from kubexpu.model.partitions import Capacity
from kubexpu.vendors.ascend.chips import Npu, if_known, if_supported, read_npus, read_port
from kubexpu.vendors.ascend.dcmi import NOT_PERMITTED, NOT_SUPPORTED, Dcmi, DcmiError
from kubexpu.vendors.ascend.families import (
    Family,
    identify,
    on_offer,
    refuse_misfits,
    templates_for,
)
from kubexpu.vendors.ascend.health import AscendHealth
from kubexpu.vendors.ascend.installation import Installation, manager_node
from kubexpu.vendors.ascend.resets import plan_reset
from kubexpu.vendors.ascend.sensors import AscendSensors
from kubexpu.vendors.ascend.vnpus import VnpuPartitioner
from kubexpu.vendors.driver import Driver, DriverError, Listener, Port
from kubexpu.vendors.faults import FaultTable, Reading
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.labels import valid_labels
from kubexpu.vendors.loader import load_library
from kubexpu.vendors.profile_file import ProfileFile
from kubexpu.vendors.profiles import Profile, first_match, load_profile, row_labels
from kubexpu.vendors.recall import BootNote, find_chips
from kubexpu.vendors.resets import ResetPlan
from kubexpu.vendors.sensors import Sensors

_OPTIONAL_DEVICES = ("/dev/devmm_svm", "/dev/hisi_hdc", "/dev/dvpp_cmdlist")
_HOST_ARCH = {"aarch64": "huawei-arm", "x86_64": "huawei-x86"}
_SHARING_ADVICE = {
    NOT_PERMITTED: "only root on a physical host may do so, and with older drivers not from a "
    "container; there, run `npu-smi set -t device-share -i {card} -c {chip} -d 1`",
    NOT_SUPPORTED: "this driver cannot share it; a 910B needs driver 25.5.0 or later",
}


def open_ascend(host: HostFiles, notes: Path | None, *, cce_names: bool) -> Driver | None:
    """None on a host without the driver, or without chips."""
    search_path = Installation(host).search_path()
    library = host.find("libdcmi.so", search_path)
    if library is None:
        return None
    dcmi = Dcmi(load_library(host, library, search_path))
    note = BootNote(notes / "ascend.json", list[Npu]) if notes else None
    npus = find_chips(partial(read_npus, dcmi, host), note, lambda npu: npu.physical_id)
    return AscendDriver(host, dcmi, npus, cce_names=cce_names) if npus else None


class AscendDriver:
    def __init__(
        self, host: HostFiles, dcmi: Dcmi, npus: Sequence[Npu], *, cce_names: bool
    ) -> None:
        self._host = host
        self._dcmi = dcmi
        self._cce_names = cce_names
        self._health = AscendHealth(dcmi)
        self._npus = {npu.physical_id: npu for npu in npus}
        self._charges: dict[tuple[int, str], Capacity] = {}
        self.sensors: Sensors = AscendSensors(dcmi, self._npus)
        self.use_profile(None)

    @property
    def partitioner(self) -> VnpuPartitioner:
        family = self._typical.family
        return VnpuPartitioner(self, self._host, self._dcmi, self._npus, family, self._charges)

    def use_profile(self, own: ProfileFile | None) -> None:
        profile = load_profile(self._host, Vendor.ASCEND, Profile[Family], own)
        members = [identify(npu, profile.family) for npu in self._npus.values()]
        if own:
            for member in members:
                refuse_misfits(own, profile, member)
        if not (members := on_offer(members)):
            raise DriverError("none of its chips has memory to offer")
        self._typical = members[0]
        self._server = first_match(profile.server, self._typical.hardware)
        self.fault_table = FaultTable(profile.fault)
        family = self._typical.family
        self.inventory = Inventory(
            vendor=Vendor.ASCEND,
            server=self._server.name,
            resource=(family.cce_resource if self._cce_names else None) or family.resource,
            topology=self._server.topology,
            chips=tuple(member.chip for member in members),
            super_pod=self._npus[self._typical.chip.index].port.super_pod,
            templates=templates_for(self._typical, profile.template),
        )

    def labels(self) -> dict[str, str]:
        npu = self._typical
        values = {
            "chip_name": npu.hardware.chip_name,
            "ai_cores": npu.hardware.ai_cores,
            "memory_gib": round(npu.total_mib / 1024),
        }
        version = if_known(self._dcmi.driver_version) or Installation(self._host).version()
        common = {
            "host-arch": _HOST_ARCH.get(platform.machine()),
            "workerselector": "dls-worker-node",
            "node.kubernetes.io/npu.chip.name": npu.hardware.chip_name,
            "huawei.com/driver.version": version,
            "huawei.com/vnpu": "ready",
        }
        return valid_labels(common | row_labels((npu.family, self._server), values))

    def enable_sharing(self, chip: Chip) -> None:
        # Reading comes first: anyone may read these settings, and only root may set them.
        npu = self._npus[chip.index]
        try:
            if (
                self._typical.family.paired_dies
                and if_supported(self._dcmi.dies_go_singly) is False
            ):
                if_supported(self._dcmi.let_dies_go_singly)
            if not if_known(self._dcmi.is_shared, npu.address):
                self._refuse_if_split(chip)
                self._dcmi.share(npu.address)
        except DcmiError as error:
            advice = _SHARING_ADVICE.get(error.code, "").format(**npu.address._asdict())
            reason = f"{advice} ({error})" if advice else error
            raise DriverError(f"cannot turn on device sharing for {chip.id}: {reason}") from error

    def edits(self, chips: Sequence[Chip]) -> ContainerEdits:
        installation = Installation(self._host)
        indexes = sorted(chip.index for chip in chips)
        optional = self._host.existing((*_OPTIONAL_DEVICES, *self._typical.family.devices))
        node = self._host.device_node
        own = (node(_device_path(index)) for index in indexes)
        return ContainerEdits(
            devices=(*own, manager_node(self._host), *map(node, optional)),
            files=installation.files(),
            library_dirs=tuple(installation.library_dirs()),
            # Ascend Docker Runtime adds whatever chips this names, whoever set it.
            env={"ASCEND_VISIBLE_DEVICES": ",".join(map(str, indexes))},
        )

    def process_memory(self, chip: Chip) -> dict[int, int]:
        return self._dcmi.process_memory(self._npus[chip.index].address)

    def examine(self, chip: Chip) -> Reading:
        return self._health.examine(self._npus[chip.index])

    def listen(self, chip: Chip, listener: Listener) -> None:
        self._health.listen(self._npus[chip.index], listener)

    def plan_reset(self, chip: Chip) -> ResetPlan:
        chips, paired = self.inventory.chips, self._typical.family.paired_dies
        return plan_reset(self._dcmi, self._npus, chips, chip, paired_dies=paired)

    def port(self, chip: Chip) -> Port:
        return read_port(self._dcmi, self._npus[chip.index].address)

    def device_files(self, chip: Chip) -> list[Path]:
        return [self._host.locate(_device_path(chip.index))]

    def visibility(self, chips: Sequence[Chip]) -> dict[str, str]:
        # CANN wants logic ids, and stops reading at the first that does not ascend.
        logic_ids = sorted(self._npus[chip.index].logic_id for chip in chips)
        return {"ASCEND_RT_VISIBLE_DEVICES": ",".join(map(str, logic_ids))}

    def _refuse_if_split(self, chip: Chip) -> None:
        vnpus = self.partitioner
        for each in vnpus.sharing_with(chip):
            if vnpus.is_split(each):
                raise DriverError(
                    f"cannot turn on device sharing for {chip.id}: {each.id} has a vNPU"
                )


def _device_path(physical_id: int) -> str:
    return f"/dev/davinci{physical_id}"
