"""Lays out what a vendor's driver leaves on a host, under a staging directory."""

import platform
from pathlib import Path

from kubexpu.errors import UsageError
from kubexpu.files import write_atomically
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path
from kubexpu.sandbox.cards.control import accounts
from kubexpu.sandbox.cards.nodes import make_nodes, mig_minors
from kubexpu.sandbox.cards.servers import Server, with_driver
from kubexpu.sandbox.cards.state import (
    create_state,
    installed_version,
    locked,
    note_installed,
    roce_address,
)

_NVIDIA_LIBRARIES = ("libcuda.so", "libnvidia-ml.so")
_ASCEND_DRIVER = "usr/local/Ascend/driver"
_DCMI = "usr/local/dcmi"
_CANN = "usr/local/Ascend/cann/lib64"
# The first release of each way in which CANN has split its calls between libraries.
_CANN_LAYERINGS = {
    "8.0": ("cann-8.0/libascendcl.so", "libruntime.so"),
    "8.5": ("libascendcl.so", "libacl_rt.so", "libacl_rt_impl.so", "libruntime.so"),
    "9.2": ("cann-9.2/libascendcl.so", "cann-9.2/libacl_rt.so", "cann-9.2/libruntime.so"),
}

_ASCEND_INSTALL_INFO = """\
UserName=HwHiAiUser
UserGroup=HwHiAiUser
Driver_Install_Type=full
Driver_Install_Path_Param=/usr/local/Ascend
Driver_Install_For_All=no
Driver_Install_Mode=normal
Driver_Install_Status=complete
"""


def install(
    server: Server, root: Path, state: Path, *, seed: str, serial: int = 0, plain: bool = False
) -> None:
    """Creates the server's state, unless it exists, and installs its driver under `root`.

    `seed` decides the UUIDs. Servers with different `serial` numbers have different RoCE addresses
    and places in their super pod. A plain install needs no root and no mounts: its device nodes
    are regular files, and its libraries find the state through links beside them.
    """
    _require_staging(root)
    with locked(state):
        serial = create_state(server, state, seed=seed, serial=serial, plain=plain)
        vnpus = _vnpus(server, state)
        make_nodes(server, _make_directory(root / "dev"), plain=plain, vnpus=vnpus)
        _write_sysfs(server, root / "sys")
        if "mig" in server.silicon.features:
            _write(root / "proc/driver/nvidia-caps/mig-minors", mig_minors(server))
        _install_files(server, root, state, serial)
        if plain:
            # Running tenants depend on an earlier install's link for as long as it leads somewhere.
            if not (state / "dev").exists():
                _link(state / "dev", root.absolute() / "dev")
            for directory in library_dirs(server, root):
                _link(directory / ".simcard", state.absolute())


def upgrade_driver(server: Server, root: Path, state: Path, version: str) -> None:
    """Replaces the driver's files. The kernel runs the old one until `load_driver` or `reboot`.

    `root` is that of `install`, or a sandbox node's own.
    """
    if not (root / ".simcard").exists():
        _require_staging(root)
    with locked(state):
        serial = create_state(server, state, seed=server.name, serial=0, plain=False)
        old = installed_version(state) or server.driver_version
        note_installed(state, with_driver(server, version).driver_version)
        _install_files(server, root, state, serial)
        if server.vendor is Vendor.NVIDIA and old != version:
            for stem in _NVIDIA_LIBRARIES:
                (library_dirs(server, root)[0] / f"{stem}.{old}").unlink(missing_ok=True)


def install_cann(root: Path, state: Path | None = None, *, release: str = "8.5") -> Path:
    """Installs the CANN runtime, which ships in images, and returns its directory."""
    _require_staging(root)
    if release not in _CANN_LAYERINGS:
        raise UsageError(
            f"CANN {release} is not simulated; these are: {', '.join(_CANN_LAYERINGS)}"
        )
    directory = _make_directory(root / _CANN)
    with locked(directory):
        for name in (*_CANN_LAYERINGS[release], "libopapi.so"):
            _copy(name, directory / Path(name).name)
        if state is not None:
            _link(directory / ".simcard", state.absolute())
    return directory


def library_dirs(server: Server, root: Path) -> list[Path]:
    """The driver's directories, for LD_LIBRARY_PATH."""
    if server.vendor is Vendor.NVIDIA:
        return [root / f"usr/lib/{platform.machine()}-linux-gnu"]
    lib64 = root / _ASCEND_DRIVER / "lib64"
    return [lib64 / "common", lib64 / "driver", root / _DCMI]


def _vnpus(server: Server, state: Path) -> list[int]:
    if not server.silicon.templates or not (state / "chips").stat().st_size:
        return []
    return [partition.slot for chip in accounts(state) for partition in chip.partitions]


def _install_files(server: Server, root: Path, state: Path, serial: int) -> None:
    server = with_driver(server, installed_version(state) or server.driver_version)
    if server.vendor is Vendor.ASCEND:
        _install_ascend(server, root, serial)
    else:
        _install_nvidia(server, root)


def _install_ascend(server: Server, root: Path, serial: int) -> None:
    driver = root / _ASCEND_DRIVER
    _copy("npu-smi", root / "usr/local/bin/npu-smi")
    _copy("libc_sec.so", driver / "lib64/common/libc_sec.so")
    _copy("libdrvdsmi_host.so", driver / "lib64/driver/libdrvdsmi_host.so")
    for directory in (root / _DCMI, driver / "lib64/driver"):
        _copy("libdcmi.so", directory / "libdcmi.so")
    for directory in (root / _DCMI, driver / "include"):
        _copy("dcmi_interface_api.h", directory / "dcmi_interface_api.h", mode=0o644)
    version = server.driver_version
    _write(driver / "version.info", f"Version={version}\npackage_version={version}\n")
    _write(root / "etc/ascend_install.info", _ASCEND_INSTALL_INFO)
    if "roce" in server.silicon.features:
        ports = (
            f"address_{chip.index}={roce_address(serial, chip)}\nnetmask_{chip.index}=255.255.0.0\n"
            for chip in server.chips
        )
        _write(root / "etc/hccn.conf", "".join(ports))
        _copy("hccn_tool", driver / "tools/hccn_tool")


def _install_nvidia(server: Server, root: Path) -> None:
    _copy("nvidia-smi", root / "usr/bin/nvidia-smi")
    (directory,) = library_dirs(server, root)
    for stem in _NVIDIA_LIBRARIES:
        versioned = f"{stem}.{server.driver_version}"
        _copy(f"{stem}.1", directory / versioned)
        _link(directory / f"{stem}.1", Path(versioned))
        _link(directory / stem, Path(f"{stem}.1"))


def _write_sysfs(server: Server, sysfs: Path) -> None:
    _write(sysfs / "class/dmi/id/product_name", f"{server.product_name}\n")
    for chip in server.chips:
        function = sysfs / f"bus/pci/devices/0000:{chip.bus:02x}:00.0"
        _write(function / "vendor", f"{server.pci_vendor:#06x}\n")
        _write(function / "device", f"{server.silicon.pci_device:#06x}\n")
        _write(function / "class", f"{server.silicon.pci_class:#08x}\n")
        _write(function / "numa_node", f"{chip.numa}\n")


def _require_staging(root: Path) -> None:
    if root.resolve() == Path("/"):
        raise UsageError("simulated cards are installed in a staging directory, never in /")


def _make_directory(path: Path) -> Path:
    """Any user can enter what this makes, whatever the umask."""
    if not path.is_dir():
        _make_directory(path.parent)
        path.mkdir(exist_ok=True)
        path.chmod(0o755)
    return path


def _write(path: Path, text: str) -> None:
    _make_directory(path.parent)
    write_atomically(path, text.encode())


def _copy(name: str, path: Path, *, mode: int = 0o755) -> None:
    _make_directory(path.parent)
    write_atomically(path, native_path(f"simcard/{name}").read_bytes(), mode=mode)


def _link(path: Path, target: Path) -> None:
    if not (path.is_symlink() and path.readlink() == target):
        path.unlink(missing_ok=True)
        path.symlink_to(target)
