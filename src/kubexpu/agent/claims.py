"""A claim is the name that kubelet gets in `Allocate`, and the files later put behind that name.

Until they are there the runtime cannot resolve the name, so the container cannot start.
The name itself is the claim's `reference`.
"""

import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from kubexpu import limiter
from kubexpu.agent import cdi
from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.agent.ledger import ContainerGrant
from kubexpu.agent.selinux import share_with_containers
from kubexpu.agent.settings import Settings
from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.kube.api import Json
from kubexpu.model.assignment import chips_by_id
from kubexpu.model.chips import Chip, Vendor
from kubexpu.model.edits import (
    CLAIM_PATH,
    PRELOAD_PATH,
    TABLE_IN_CLAIM,
    ContainerEdits,
    DriverFile,
    covered_limiter_path,
)
from kubexpu.model.rank_table import INITIALIZING, TABLE_FILE
from kubexpu.native import native_path
from kubexpu.vendors.driver import Driver

CDI_ANNOTATION = "cdi.k8s.io/kubexpu"

TRIPWIRE = ".needs-cdi-or-kubexpu-runtime"
"""A mount point that exists only in a filled claim. Where nothing applies the claim's edits, runc
fails to make it, and names it in the pod's events."""
TRIPWIRE_PATH = f"{CLAIM_PATH}/{TRIPWIRE}"

NO_OTHER_CHIPS = {"NVIDIA_VISIBLE_DEVICES": "void", "ASCEND_VISIBLE_DEVICES": ""}
"""A vendor's runtime adds whatever chips these name, and CUDA images name them all."""


def reference_in(reply: pb.Allocation) -> str | None:
    """None for a reply that another plugin gave."""
    paths = (mount.host_path for mount in reply.mounts if mount.container_path == TRIPWIRE_PATH)
    return next((Path(path).name for path in paths), None)


def reference_of_process(pid: int) -> str | None:
    """The claim that is mounted in a process's container, whatever the runtime or cgroup driver."""
    try:
        mounts = Path(f"/proc/{pid}/mountinfo").read_text(errors="replace")
    except OSError:
        return None
    found = re.search(rf"/claims/([0-9a-f]{{32}}) {CLAIM_PATH} ", mounts)
    return found[1] if found else None


def mounted_claims() -> set[str | None]:
    pids = (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())
    return set(map(reference_of_process, pids))


class Claims:
    def __init__(self, settings: Settings, drivers: Mapping[Vendor, Driver]) -> None:
        self._settings = settings
        self._drivers = drivers
        self._directory = settings.state_dir / "claims"
        self._empty = settings.state_dir / "empty"
        self._commons = settings.state_dir / "commons"
        self._runtime = settings.state_dir / "bin/kubexpu-runtime"
        for directory in (
            self._directory,
            self._empty,
            self._commons,
            self._runtime.parent,
            settings.cdi_dir,
        ):
            directory.mkdir(parents=True, exist_ok=True)
        for directory in (self._directory, self._empty, self._commons):
            share_with_containers(directory)
        # A slice has files that any user of its container may write; the host's users may not.
        for directory in (self._directory, self._commons):
            directory.chmod(0o700)
        try:
            write_atomically(self._runtime, native_path("kubexpu-runtime").read_bytes(), mode=0o755)
        except OSError:
            if not self._runtime.exists():  # On a full disk, the last release's will do.
                raise

    def new(self) -> pb.Allocation:
        """The name travels three ways: the CRI field, its older annotation, and a mount's source.

        Kubelet drops the field before 1.29, and under Docker only mounts reach kubexpu-runtime.
        """
        reference = secrets.token_hex(16)
        name = cdi.device_name(reference)
        reply = pb.Allocation(annotations={CDI_ANNOTATION: name})
        reply.cdi_devices.add(name=name)
        sources = {CLAIM_PATH: self._empty, TRIPWIRE_PATH: self._directory / reference}
        for target, source in sources.items():
            reply.mounts.add(container_path=target, host_path=str(source), read_only=True)
        return reply

    def was_filled(self, reference: str) -> bool:
        return (self._directory / reference / TRIPWIRE).exists()

    def fill(self, grant: ContainerGrant) -> None:
        driver = self._drivers.get(grant.vendor)
        known = chips_by_id([driver.inventory] if driver else [])
        if driver is None or not known.keys() >= set(grant.chips):
            raise KubexpuError(f"the driver no longer finds {', '.join(grant.chips)}")
        edits = _edits(driver, grant, [known[chip_id] for chip_id in grant.chips])

        directory = self._directory / grant.reference
        (directory / TRIPWIRE).mkdir(parents=True, exist_ok=True)
        directory.chmod(0o755)
        mounts = [
            cdi.bind_mount(directory, CLAIM_PATH),
            *self._driver_mounts(edits.files, grant.own_mounts),
            *self._table_mounts(grant),
        ]
        hooks = [self._hook("update-ldcache", self._ldconfig(), *edits.library_dirs)]
        if grant.limits:
            mounts += self._install_limiter(directory, grant)
            # It adds the image's own preloads, and fails the start if the library is damaged.
            hooks.append(self._hook("preload", str(directory)))
        spec = cdi.encode_spec(
            grant.reference,
            devices=edits.devices,
            mounts=mounts,
            env=NO_OTHER_CHIPS | edits.env,
            hooks=hooks,
        )
        write_atomically(self._spec_path(grant.reference), spec)

    def table_directory(self, reference: str) -> Path:
        return self._directory / reference / TABLE_IN_CLAIM

    def remove_all_but(self, references: Collection[str]) -> None:
        for directory in self._directory.iterdir():
            if directory.name not in references:
                self._spec_path(directory.name).unlink(missing_ok=True)
                limiter.remove_slice(directory, self._commons)

    def _driver_mounts(self, files: Sequence[DriverFile], own_mounts: Sequence[str]) -> list[Json]:
        extra = (
            DriverFile(str(path), str(path))
            for path in self._settings.driver_files
            if self._settings.on_host(path).exists()
        )
        sources = {PurePosixPath(file.container_path): file.host_path for file in (*files, *extra)}
        return [
            cdi.bind_mount(source, target)
            for target, source in sources.items()
            if not any(target.is_relative_to(own) for own in own_mounts)
        ]

    def _table_mounts(self, grant: ContainerGrant) -> list[Json]:
        if grant.table_mounts is None:
            return []
        directory = self.table_directory(grant.reference)
        directory.mkdir(exist_ok=True)
        directory.chmod(0o755)
        if not (directory / TABLE_FILE).exists():
            write_atomically(directory / TABLE_FILE, INITIALIZING)
        return [cdi.bind_mount(directory, path) for path in grant.table_mounts]

    def _install_limiter(self, directory: Path, grant: ContainerGrant) -> list[Json]:
        for own in grant.own_mounts:
            if covered_limiter_path(own):
                raise KubexpuError(f"the volume mounted at {own} would hide the limiter; move it")
        shared = limiter.write_slice(
            directory,
            grant.vendor,
            grant.limits,
            policy=grant.policy,
            priority=grant.priority,
            commons=self._commons,
        )
        # Unlike LD_PRELOAD, this file outlasts a cleared environment.
        if not (preload := directory / Path(PRELOAD_PATH).name).exists():
            write_atomically(preload, f"{CLAIM_PATH}/{limiter.LIBRARY_NAME}\n".encode())
        return [
            cdi.bind_mount(preload, PRELOAD_PATH),
            *(
                cdi.bind_mount(each.host_path, f"{CLAIM_PATH}/{each.name}", writable=each.writable)
                for each in shared
            ),
        ]

    def _hook(self, *arguments: str) -> Json:
        return cdi.create_hook(str(self._runtime), *arguments)

    def _ldconfig(self) -> str:
        # Ubuntu's ldconfig is a script in front of the real one.
        real = Path("/sbin/ldconfig.real")
        return str(real if self._settings.on_host(real).exists() else real.with_suffix(""))

    def _spec_path(self, reference: str) -> Path:
        return self._settings.cdi_dir / f"kubexpu-{reference}.json"


def _edits(driver: Driver, grant: ContainerGrant, chips: Sequence[Chip]) -> ContainerEdits:
    if grant.cut and not grant.partitions:
        raise KubexpuError(f"its vNPU of {grant.cut.name} has not been made")
    parts = grant.partitions
    edits = driver.partitioner.edits(parts) if parts else driver.edits(chips)
    if not grant.privileged:
        return edits
    # It can open every chip of the host, so it is at least told which are its own.
    own = driver.partitioner.visibility(parts) if parts else driver.visibility(chips)
    return replace(edits, env=edits.env | own)
