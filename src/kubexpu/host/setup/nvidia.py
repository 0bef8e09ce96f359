"""Plans what NVIDIA's cards need on a node."""

from kubexpu.errors import KubexpuError
from kubexpu.host.drivers import RUN_FILE_TRACE, nvidia_module_version
from kubexpu.host.kernel import Kernel
from kubexpu.host.pci import PciCard, has_nvswitch
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.nvidia_packages import Catalogue, Choice, branch_of
from kubexpu.host.setup.packages import Packages
from kubexpu.host.setup.puts import puts_for
from kubexpu.host.setup.request import Request
from kubexpu.host.setup.steps import Action, MatchFabricManager, Plan, Reboot, Remark, Run
from kubexpu.vendors.nvidia.installation import OPERATOR_ROOT, installed_version

_NO_NOUVEAU = {
    "/etc/modprobe.d/kubexpu-nouveau.conf": "blacklist nouveau\noptions nouveau modeset=0\n"
}
_AT_BOOT = {"/etc/modules-load.d/kubexpu-nvidia.conf": "nvidia\nnvidia-uvm\n"}
# Ubuntu's packages have a rule of their own. Without the device node, CUDA does not start.
_UVM_NODE = {
    "/etc/udev/rules.d/71-kubexpu-nvidia.rules": (
        'ACTION=="add", DEVPATH=="/module/nvidia_uvm", RUN+="/usr/bin/nvidia-modprobe -u -c 0"\n'
    )
}
_NO_UNATTENDED_UPGRADE = {
    "/etc/apt/apt.conf.d/51kubexpu-nvidia": (
        "// New libraries do not work with the loaded module, so `kubexpu setup` upgrades these.\n"
        'Unattended-Upgrade::Package-Blacklist { "nvidia-"; "libnvidia-"; "libcuda"; };\n'
    )
}
_FABRIC_SERVICE = "nvidia-fabricmanager"


def add_nvidia(plan: Plan, machine: Machine, request: Request, gpus: list[PciCard]) -> None:
    host, packages = machine.files, Packages(machine)
    catalogue, installed = Catalogue(machine, packages, gpus), installed_version(host)
    if installed is None and host.exists(f"{OPERATOR_ROOT}/usr"):
        plan.notes.append("NVIDIA's driver runs in the GPU Operator's container, and is left to it")
        return

    choice = None
    if installed is None or request.nvidia_branch:
        choice = catalogue.driver(request.nvidia_branch, installed)
        if (
            installed
            and choice.branch == branch_of(installed)
            and choice.version in (None, installed)
        ):
            choice = None
    wants_fabric = request.fabric_manager or has_nvswitch(host)
    has_fabric = machine.program("nv-fabricmanager") is not None
    if choice:
        fabric = wants_fabric or has_fabric
        _add_driver(plan, machine, packages, catalogue, choice, installed, fabric)
    elif installed:
        _add_repairs(plan, machine, packages, installed)
        _add_uvm(plan, machine)
        if fabric := wants_fabric and not has_fabric:
            name = catalogue.fabric_manager(branch_of(installed), installed)
            start = _enable_fabric("--now")
            plan.add("prepare", "Install Fabric Manager", *packages.install(name), start)
    if fabric:
        plan.add(
            "check", "Check that Fabric Manager has the driver's version", MatchFabricManager()
        )
    if request.cuda and not (machine.program("nvcc") or host.exists("/usr/local/cuda/bin/nvcc")):
        toolkit = packages.install(catalogue.toolkit())
        plan.add("check", "Install the CUDA toolkit", *packages.refresh(), *toolkit)


def _add_driver(
    plan: Plan,
    machine: Machine,
    packages: Packages,
    catalogue: Catalogue,
    choice: Choice,
    installed: str | None,
    fabric: bool,
) -> None:
    host = machine.files
    if host.exists(RUN_FILE_TRACE):
        raise KubexpuError(
            "NVIDIA's driver came from a .run file, whose files would mix with the packages'; "
            "drain the node and run `nvidia-uninstall` first"
        )

    def installing(each: Choice) -> list[Action]:
        extra = [catalogue.fabric_manager(each.branch, each.version)] if fabric else []
        return [*each.before, *packages.install(*each.packages, *extra, may_replace=True)]

    tools = packages.install(*packages.build_tools())
    plan.add("prepare", "Get ready to build the kernel module", *packages.refresh(), *tools)
    _add_no_nouveau(plan, machine)
    settings = _AT_BOOT | (_NO_UNATTENDED_UPGRADE if packages.manager == "apt-get" else {})
    settings |= {} if packages.is_ubuntu else _UVM_NODE
    actions = [*installing(choice), *puts_for(host, settings), *[_enable_fabric()] * fabric]
    name = choice.version or choice.branch or "(the newest)"
    if installed is None:
        plan.add("driver", f"Install NVIDIA's driver {name}", *actions)
    else:
        plan.replaces_driver = True
        undo: list[Action] = [Remark(f"driver {installed} is no longer offered, so {name} stays")]
        if branch_of(installed) != choice.branch:
            try:
                undo = installing(catalogue.driver(branch_of(installed), f"{choice.branch}.0"))
            except KubexpuError:
                plan.notes.append(f"driver {installed} is no longer offered: there is no way back")
        title = f"Replace NVIDIA's driver {installed} with {name}"
        plan.add("driver", title, *actions, undo=tuple(undo))
    if Kernel(host).secure_boot:
        plan.notes.append(
            "Secure Boot is on: the module loads only once DKMS's key is enrolled with "
            "`mokutil --import`, which is confirmed at the console during the reboot"
        )
    _add_reboot(plan)


def _add_repairs(plan: Plan, machine: Machine, packages: Packages, installed: str) -> None:
    """For a driver that is installed, and is not the one that runs."""
    host = machine.files
    loaded = nvidia_module_version(host)
    # Beside a driver that works, nouveau may drive a display card.
    if not loaded and host.exists("/sys/module/nouveau"):
        _add_no_nouveau(plan, machine)
        _add_reboot(plan)
    elif loaded and loaded != installed:
        plan.replaces_driver = True
        plan.notes.append(f"driver {installed} is installed, and {loaded} is still loaded")
        _add_reboot(plan)
    elif not loaded and not host.exists("/dev/nvidiactl"):
        build = [Run(("dkms", "autoinstall"))] if machine.program("dkms") else []
        tools = packages.install(*packages.build_tools()) if build else []
        load = Run(("modprobe", "-a", "nvidia", "nvidia-uvm"))
        plan.add("prepare", f"Load NVIDIA's driver into {machine.kernel}", *tools, *build, load)
        _add_check(plan)


def _add_uvm(plan: Plan, machine: Machine) -> None:
    """A .run file leaves CUDA's module to be loaded on first use, which no container can do."""
    if machine.files.exists(RUN_FILE_TRACE) and (puts := puts_for(machine.files, _AT_BOOT)):
        # A driver that has yet to start gets it by the repairs.
        runs = nvidia_module_version(machine.files) and not plan.has("reboot")
        load = [Run(("modprobe", "nvidia-uvm"))] if runs else []
        plan.add("prepare", "Load CUDA's kernel module at each boot", *puts, *load)


def _add_no_nouveau(plan: Plan, machine: Machine) -> None:
    if puts := puts_for(machine.files, _NO_NOUVEAU):
        # It is loaded from the initial file system, before /etc can be read.
        commands = (("update-initramfs", "-u"), ("dracut", "--force"))
        rebuild = [Run(each) for each in commands if machine.program(each[0])][:1]
        undo: tuple[Action, ...] = (*(put.reverse() for put in puts), *rebuild)
        plan.add("prepare", "Keep nouveau off the cards", *puts, *rebuild, undo=undo)


def _add_reboot(plan: Plan) -> None:
    plan.add("reboot", "Reboot", Reboot())
    _add_check(plan)


def _add_check(plan: Plan) -> None:
    plan.add("check", "Check that NVIDIA's driver finds the cards", Run(("nvidia-smi", "-L")))


def _enable_fabric(*flags: str) -> Run:
    return Run(("systemctl", "enable", *flags, _FABRIC_SERVICE))
