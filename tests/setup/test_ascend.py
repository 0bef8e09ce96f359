"""In a private root, with stand-ins for the vendor's installers and the package manager."""

import json
import platform
import subprocess
import sys

import pytest

from kubexpu.host.setup.journal import JOURNAL, sole_use
from kubexpu.host.setup.machine import Machine
from setup.stand_ins import distribution, installers

OLD, NEW = ("24.1.rc3", "7.5.0.1.129"), ("25.2.3", "7.7.0.10.220")


@pytest.fixture
def node(machine):
    machine.card(0x19E5, 0xD803, 0x120000)
    machine.write("/dev/davinci_manager", "")
    distribution(machine, "openEuler", {})
    machine.program("npu-smi", "[[ $LD_LIBRARY_PATH == /usr/local/Ascend/driver/lib64* ]]")
    return machine


def runs(node):
    return [" ".join(call.split()[:2]) for call in node.calls("driver", "firmware")]


def install(node, versions):
    node.setup(*installers(node, *versions), "--yes")
    node.reboot()
    node.setup("--yes")
    (node / "/calls").unlink()


def test_a_first_install_checks_then_puts_the_driver_before_the_firmware(node):
    files = installers(node, *NEW)
    assert "Reboot this node" in node.setup(*files, answer="y\n")
    assert runs(node) == ["driver --check", "firmware --check", "driver --full", "firmware --full"]
    assert "--install-for-all" in node.calls("driver")[1]
    assert "HwHiAiUser:" in node.read("/etc/group")
    assert node.calls("dnf") == ["dnf install -y gcc make kernel-devel-5.15.0-test"]

    assert "Reboot this node" in node.setup("--yes")
    assert not node.calls("npu-smi", "systemctl")
    node.reboot()
    assert "Done" in node.setup("--yes")
    assert (len(runs(node)), node.calls("npu-smi")) == (4, ["npu-smi info"])

    before = node.files()
    assert "Nothing to change" in node.setup(*files, "--yes")
    assert node.files() == before


def test_an_upgrade_puts_the_firmware_before_the_driver(node):
    install(node, OLD)
    node.setup(*installers(node, *NEW), "--yes", "--reboot")
    assert runs(node)[2:] == ["firmware --upgrade", "driver --upgrade"]
    assert node.calls("systemctl") == ["systemctl reboot"]


def test_a_driver_that_is_not_loaded_is_built_again(node):
    install(node, NEW)
    (node / "/dev/davinci_manager").unlink()
    assert "give its installer" in node.setup()
    node.setup(*installers(node, *NEW), "--yes")
    assert runs(node) == ["driver --check", "driver --full"]


def test_nothing_changes_in_a_dry_run_or_without_a_yes(node):
    files = installers(node, *NEW)
    before = node.files()
    plan = json.loads(node.setup(*files, "--dry-run", "--json"))
    assert plan["outcome"] == "planned"
    assert "Install Ascend's driver 25.2.3" in [step["title"] for step in plan["steps"]]
    for answer in ("n\n", ""):
        assert "nothing was changed" in node.setup(*files, answer=answer, status=1)
    assert "after `undo`" in node.setup("--dry-run", "undo", status=2)
    assert (node.files(), runs(node)) == (before, [])


def test_a_failed_check_or_a_mismatch_stops_it_before_any_change(node):
    failure = node.write("/fails/firmware--check", "SHA256 checksums differ")
    assert "checksums differ" in node.setup(*installers(node, *NEW), "--yes", status=1)
    failure.unlink()
    files = installers(node, "24.1.rc3", "7.7.0.10.220", takes="[7.0.0,7.5.99]")
    assert "takes firmware [7.0.0,7.5.99]" in node.setup(*files, "--yes", status=1)
    assert all(run.endswith("--check") for run in runs(node))
    assert "HwHiAiUser" not in node.read("/etc/passwd")
    assert not list((node / "/var/tmp").iterdir())


def test_half_a_first_install_goes_on_as_one(node):
    failure = node.write("/fails/firmware--full", "the device is busy")
    assert "the device is busy" in node.setup(*installers(node, *NEW), "--yes", status=1)
    failure.unlink()
    assert "Reboot this node" in node.setup("--yes")
    assert runs(node)[2:] == ["driver --full", "firmware --full", "firmware --full"]


def test_a_lost_terminal_lets_the_installer_finish(node):
    files = installers(node, *NEW, before="kill -HUP $PPID; for ((n=0; n<50000; n++)); do :; done")
    heeding = ["env", "--default-signal=HUP"]  # The tests may be running under nohup.
    command = [sys.executable, "-m", "kubexpu", "setup", "--host-root", node.directory, "--yes"]
    result = subprocess.run([*heeding, *command, *files], capture_output=True, text=True)
    assert result.returncode > 0
    assert "Traceback" not in result.stderr
    assert node.host.exists("/usr/local/Ascend/driver/version.info")
    assert runs(node)[2:] == ["driver --full"]
    assert "begun earlier" in node.setup("--dry-run")


def test_undo_takes_back_the_firmware_the_driver_the_packages_and_the_user(node):
    install(node, NEW)
    assert "run `kubexpu setup undo`" in node.setup("undo", "--yes")
    assert runs(node) == ["firmware uninstall", "driver uninstall"]
    assert "HwHiAiUser" not in node.read("/etc/passwd") + node.read("/etc/group")
    assert [path.name for path in (node / "/packages").iterdir()] == ["bash"]
    node.reboot()
    assert "Done" in node.setup("undo", "--yes")
    assert "Nothing to change" in node.setup("undo", "--yes")


def test_an_upgrade_that_cannot_be_undone_says_so(node):
    install(node, OLD)
    (node / JOURNAL).unlink()
    install(node, NEW)
    assert "give setup the installers of driver 24.1.rc3" in node.setup("undo", "--yes")
    assert not runs(node)


def test_the_misspelt_user_is_pointed_out(node):
    node.write("/etc/passwd", "HwHiiAUser:x:1000:1000::/home/x:/bin/bash\n")
    assert "HwHiiAUser is a misspelling" in node.setup(*installers(node, *NEW), "--dry-run")


def test_wrong_files_are_wrong_use(node):
    _, driver, _, firmware = installers(node, *NEW)
    other = "aarch64" if platform.machine() == "x86_64" else "x86-64"
    foreign = node.write(f"/Ascend-hdk-910b-npu-driver_23.0.6_linux-{other}.run", "")
    for file, message in {
        firmware: "is the firmware, and was given as the driver",
        foreign: f"is for {other}",
        node.write("/download.run", ""): "its version is unknown",
        driver.with_name("gone.run"): "there is no file",
    }.items():
        assert message in node.setup("--ascend-driver", file, status=2)
    assert "give the vendor's installers" in node.setup(status=2)
    assert "no NVIDIA GPU" in node.setup("--cuda", status=2)


def test_a_journal_of_another_format_or_a_second_setup_is_refused(node):
    with sole_use(Machine(node.directory)):
        assert "another `kubexpu setup`" in node.setup("undo", status=1)
    node.write(JOURNAL, '{"version": 2}')
    assert "has format 2" in node.setup("undo", status=1)
    node.write(JOURNAL, '{"version": 1, "todo": [')
    assert "is damaged" in node.setup("undo", status=1)


def test_a_journal_of_format_1_opens(node):
    step = {"stage": "prepare", "title": "Undo", "actions": [{"action": "Put", "path": "/etc/a"}]}
    step["actions"][0] |= {"old": "new", "new": "old"}
    node.write(JOURNAL, json.dumps({"version": 1, "undo": [step]}))
    node.write("/etc/a", "new")
    node.setup("undo", "--yes")
    assert node.read("/etc/a") == "old"
