"""Plans what Ascend's chips need on a node, from the vendor's installers."""

import os
import posixpath
import re
import tempfile
from pathlib import Path

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.drivers import RUN_USER, ascend_home, ascend_info
from kubexpu.host.files import account_names
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.packages import Packages
from kubexpu.host.setup.request import Request
from kubexpu.host.setup.steps import MatchFirmware, Plan, Reboot, Remark, Run
from kubexpu.host.versions import disagreement
from kubexpu.vendors.hostfiles import HostFiles

_NAME = re.compile(r"(driver|firmware)_(\d[\w.]*?)(?:_linux)?(?:[-_](aarch64|x86[-_]64))?\.run$")


def add_ascend(plan: Plan, machine: Machine, request: Request) -> None:
    host = machine.files
    old = {part: ascend_info(host, part).get("Version") for part in ("driver", "firmware")}
    given = {"driver": request.ascend_driver, "firmware": request.ascend_firmware}
    new = {part: _version_of(host, path, part) for part, path in given.items() if path}
    files = {
        part: path
        for part, path in given.items()
        if path and new[part] != (old[part] or "").lower()
    }
    if old["driver"] and not host.exists("/dev/davinci_manager") and "driver" not in files:
        # Its modules are for one kernel, and only its installer builds them for another.
        if request.ascend_driver:
            files["driver"] = request.ascend_driver
        else:
            plan.notes.append(
                "Ascend's driver is not loaded; to build it again, give its installer"
            )
    if not old["driver"] and "driver" not in files:
        raise UsageError(
            "Ascend's driver is not installed; give the vendor's installers with "
            "--ascend-driver and --ascend-firmware"
        )
    if not files:
        if mismatch := disagreement(ascend_info(host, "driver"), ascend_info(host, "firmware")):
            plan.notes.append(f"{mismatch}; give installers that match")
        return

    checks = (Run(("bash", path, "--check")) for path in files.values())
    plan.add("prepare", "Check Ascend's installers", *checks)
    if firmware := new.get("firmware") or old["firmware"]:
        title = f"Check that driver {new.get('driver') or old['driver']} takes firmware {firmware}"
        plan.add("prepare", title, MatchFirmware(firmware, files.get("driver")))
    else:
        plan.notes.append("no firmware is given, which is right only in a virtual machine")
    if "driver" in files:
        _add_run_user(plan, host)
        packages = Packages(machine)
        if tools := packages.build_tools():
            actions = (*packages.refresh(), *packages.install(*tools))
            plan.add("prepare", "Get ready to build the kernel modules", *actions)

    # The firmware is written through the driver, and an old firmware may not suit a new driver.
    plan.replaces_driver |= bool(old["driver"])
    for part in ("firmware", "driver") if old["driver"] else ("driver", "firmware"):
        if part in files:
            _add_installer(plan, machine, part, files[part], old[part], new[part])
    plan.add("reboot", "Reboot", Reboot())
    plan.add("check", "Check that Ascend's driver finds the chips", Run(("npu-smi", "info")))


def match_firmware(machine: Machine, check: MatchFirmware) -> str | None:
    """Raises if they do not go together. Returns a remark if the driver does not say."""
    host = machine.files
    driver = _packed(machine, check.installer) if check.installer else ascend_info(host, "driver")
    if "compatible_version_fw" not in driver:
        return "the driver does not say which firmware it takes; see the vendor's release notes"
    if mismatch := disagreement(driver, {"Version": check.firmware}):
        raise KubexpuError(f"{mismatch}; use the two installers of one release")
    return None


def _add_installer(
    plan: Plan, machine: Machine, part: str, path: str, old: str | None, new: str
) -> None:
    is_upgrade = old is not None and old.lower() != new
    flags = ["--upgrade" if is_upgrade else "--full", "--quiet"]
    answers = ""
    if part == "driver":
        flags += [] if is_upgrade else ["--install-for-all"]
        # With no module for this kernel, it asks whether to build one, and against what.
        answers = f"y\n/lib/modules/{machine.kernel}/build\n"
    run = Run(("bash", path, *flags), answers=answers)
    if is_upgrade:
        stays = Remark(f"{new} stays; to go back, give setup the installers of {part} {old}")
        plan.add("driver", f"Replace Ascend's {part} {old} with {new}", run, undo=(stays,))
    elif old:
        plan.add("driver", f"Install Ascend's {part} {new} again", run, undo=())
    else:
        script = f"{ascend_home(machine.files, part)}/{part}/script/uninstall.sh"
        remove = Run(("bash", script, "--quiet"))
        plan.add("driver", f"Install Ascend's {part} {new}", run, undo=(remove,))


def _add_run_user(plan: Plan, host: HostFiles) -> None:
    actions, users = [], account_names(host, "/etc/passwd")
    if RUN_USER not in account_names(host, "/etc/group"):
        actions.append(Run(("groupadd", RUN_USER), undo=("groupdel", RUN_USER)))
    if RUN_USER not in users:
        add = ("useradd", "-g", RUN_USER, "-d", f"/home/{RUN_USER}", "-m", "-s", "/bin/bash")
        actions.append(Run((*add, RUN_USER), undo=("userdel", RUN_USER)))
        for name in users:
            if sorted(name.lower()) == sorted(RUN_USER.lower()):
                plan.notes.append(
                    f"the user {name} is a misspelling of {RUN_USER}, and is not used"
                )
    plan.add("prepare", f"Add the run user {RUN_USER}", *actions)


def _version_of(host: HostFiles, path: str, part: str) -> str:
    if not host.locate(path).is_file():
        raise UsageError(f"there is no file {path}")
    name = _NAME.search(posixpath.basename(path).lower())
    if name is None:
        raise UsageError(
            f"{path} is not named as the vendor names it, such as "
            f"Ascend-hdk-910b-npu-{part}_VERSION.run, so its version is unknown"
        )
    if name[1] != part:
        raise UsageError(f"{path} is the {name[1]}, and was given as the {part}")
    if name[3] and name[3].replace("-", "_") != os.uname().machine:
        raise UsageError(f"{path} is for {name[3]}, and this host is {os.uname().machine}")
    return name[2]


def _packed(machine: Machine, installer: str) -> dict[str, str]:
    """The driver's version.info, from an installer that is unpacked and not run."""
    (scratch := machine.files.locate("/var/tmp")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch, prefix="kubexpu-") as directory:
        target = f"/var/tmp/{Path(directory).name}/files"
        machine.ask("bash", installer, "--noexec", f"--extract={target}", seconds=600)
        found = machine.files.find("version.info", (f"{target}/driver", target))
        return machine.files.settings(found) if found else {}
