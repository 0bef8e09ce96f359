"""In a private root, with stand-ins for the package managers."""

import pytest

from setup.stand_ins import distribution

K80, V100, A100, B200 = 0x102D, 0x1DB5, 0x20B2, 0x2901
NOUVEAU = "/etc/modprobe.d/kubexpu-nouveau.conf"

UBUNTU = {"nvidia-cuda-toolkit": "12.0", "cuda": "13.0"}
for version in ("535.261.03", "580.95.05", "590.48.01"):
    for name in ("headless-{}-server", "headless-{}-server-open", "utils-{}-server"):
        UBUNTU[f"nvidia-{name.format(version[:3])}"] = version
    UBUNTU[f"nvidia-fabricmanager-{version[:3]}"] = version
DEBIAN = dict.fromkeys(
    ("nvidia-kernel-dkms", "libcuda1", "nvidia-smi", "nvidia-modprobe"), "535.261.03"
)
RHEL = dict.fromkeys(
    ("nvidia-driver-cuda", "kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms"), "580.95.05"
)
OFFERS = {"ubuntu": UBUNTU, "debian": DEBIAN, "rocky": RHEL}


def with_gpu(machine, name="ubuntu", device=A100, nvswitch=False):
    machine.card(0x10DE, device, 0x030200)
    if nvswitch:
        machine.card(0x10DE, 0x1AF1, 0x068000)
    distribution(machine, name, OFFERS[name])


def boot(machine, version):
    machine.reboot()
    machine.write("/proc/driver/nvidia/version", f"NVRM version: Kernel Module  {version}  Thu")


def installed(machine):
    return {path.name for path in (machine / "/packages").iterdir()}


@pytest.mark.parametrize(
    ("name", "device", "flags", "packages", "stream"),
    [
        ("ubuntu", A100, [], {"nvidia-headless-590-server-open", "nvidia-utils-590-server"}, None),
        ("ubuntu", V100, [], {"nvidia-headless-580-server", "linux-headers-5.15.0-test"}, None),
        ("ubuntu", A100, ["--nvidia-driver=535"], {"nvidia-headless-535-server"}, None),
        ("debian", A100, [], {"nvidia-kernel-dkms", "libcuda1", "nvidia-smi"}, None),
        ("rocky", B200, [], {"kmod-nvidia-open-dkms", "kernel-devel-5.15.0-test"}, "open-dkms"),
        ("rocky", V100, [], {"kmod-nvidia-latest-dkms", "nvidia-driver-cuda"}, "580-dkms"),
    ],
)
def test_each_distribution_gets_the_packages_that_suit_its_cards(
    machine, name, device, flags, packages, stream
):
    with_gpu(machine, name, device)
    assert "Reboot this node" in machine.setup(*flags, "--yes")
    assert packages <= installed(machine)
    assert not any("fabric" in each or "toolkit" in each for each in installed(machine))
    assert "blacklist nouveau" in machine.read(NOUVEAU)
    assert len(machine.calls("update-initramfs", "dracut")) == 1
    if stream:
        assert f"dnf module enable -y nvidia-driver:{stream}" in machine.calls("dnf")


def test_from_bare_to_done_and_back(machine):
    with_gpu(machine, nvswitch=True)
    machine.setup("--nvidia-driver=580", "--cuda", "--yes")
    assert "systemctl enable nvidia-fabricmanager" in machine.calls("systemctl")
    machine.reboot()
    assert "`nvidia-smi -L` ended with status 1" in machine.setup("--yes", status=1)
    boot(machine, "580.95.05")
    assert "Done" in machine.setup("--yes")
    assert {"nvidia-fabricmanager-580", "nvidia-cuda-toolkit"} <= installed(machine)
    assert "cuda" not in installed(machine)
    assert "Nothing to change" in machine.setup("--nvidia-driver=580", "--cuda", "--yes")

    machine.setup("undo", "--yes")
    assert installed(machine) == {"bash"}
    assert not list(machine.directory.glob("etc/**/*kubexpu*"))
    assert len(machine.calls("update-initramfs")) == 2


@pytest.mark.parametrize("name", ["ubuntu", "rocky"])
def test_undo_takes_no_package_along_that_came_later(machine, name):
    with_gpu(machine, name)
    machine.setup("--yes")
    machine.write("/dependents", "zfs-dkms\n")
    assert "zfs-dkms would go with them" in machine.setup("undo", "--yes")
    assert "gcc" in installed(machine)


def test_display_cards_and_cards_for_virtual_machines_decide_nothing(machine):
    distribution(machine, "ubuntu", UBUNTU)
    (machine.card(0x10DE, V100, 0x030200) / "driver").symlink_to("../../drivers/vfio-pci")
    assert "Nothing to change" in machine.setup()
    machine.card(0x10DE, 0x128B, 0x030000)
    machine.card(0x10DE, A100, 0x030200)
    assert "nvidia-headless-590-server-open" in machine.setup("--yes")
    boot(machine, "590.48.01")
    machine.setup("--yes")
    (machine / "/sys/module/nouveau").mkdir(parents=True)
    assert "Nothing to change" in machine.setup()


def test_an_upgrade_takes_fabric_manager_along_and_can_be_undone(machine):
    with_gpu(machine, nvswitch=True)
    machine.setup("--nvidia-driver=535", "--yes")
    boot(machine, "535.261.03")
    machine.setup("--yes")
    (machine / "/var/lib/kubexpu/setup/journal.json").unlink()

    assert "driver 535.261.03 with 580.95.05" in machine.setup("--nvidia-driver=580", "--yes")
    assert "nvidia-fabricmanager-580=580.95.05-*" in machine.calls("apt-get")[-1]
    machine.setup("undo", "--yes")
    assert "nvidia-utils-535-server nvidia-fabricmanager-535=" in machine.calls("apt-get")[-1]


def test_an_installed_driver_that_is_not_running_is_mended_and_not_replaced(machine):
    with_gpu(machine)
    machine.setup("--nvidia-driver=535", "--yes")
    (machine / "/var/lib/kubexpu/setup/journal.json").unlink()
    machine.program("dkms", "")
    machine.write("/proc/sys/kernel/osrelease", "6.8.0-new")
    plan = machine.setup("--dry-run")
    assert "linux-headers-6.8.0-new\n   $ dkms autoinstall" in plan
    assert "nvidia-utils" not in plan

    boot(machine, "535.104.05")
    assert "535.104.05 is still loaded" in machine.setup("--dry-run")


@pytest.mark.parametrize(
    ("name", "device", "flags", "message"),
    [
        ("ubuntu", A100, ["--nvidia-driver=470"], "offers the server branches 535, 580, 590"),
        ("ubuntu", V100, ["--nvidia-driver=590"], "older than Turing"),
        ("debian", K80, [], "older than Maxwell need branch 470 or an earlier one, and not 535"),
        ("debian", A100, ["--nvidia-driver=580"], "offers only driver 535.261.03"),
        ("debian", A100, ["--fabric-manager"], "add NVIDIA's CUDA repository"),
    ],
)
def test_what_is_not_on_offer_is_refused_before_any_change(machine, name, device, flags, message):
    with_gpu(machine, name, device)
    assert message in machine.setup(*flags, "--yes", status=1)
    assert not machine.calls("apt-get")


def test_drivers_from_elsewhere_are_left_alone(machine):
    with_gpu(machine)
    machine.program("nvidia-uninstall", "")
    assert "came from a .run file" in machine.setup("--yes", status=1)
    machine.write("/run/nvidia/driver/usr/bin/nvidia-smi", "")
    assert "GPU Operator" in machine.setup("--yes")
    assert installed(machine) == {"bash"}


def test_a_driver_from_a_run_file_gets_cudas_module_at_each_boot(machine):
    with_gpu(machine)
    machine.setup("--nvidia-driver=535", "--yes")
    boot(machine, "535.261.03")
    at_boot = "/etc/modules-load.d/kubexpu-nvidia.conf"
    for path in (at_boot, "/var/lib/kubexpu/setup/journal.json"):
        (machine / path).unlink()
    machine.program("modprobe", "")
    assert "Nothing to change" in machine.setup("--yes")

    machine.program("nvidia-uninstall", "")
    machine.setup("--yes")
    assert "nvidia-uvm" in machine.read(at_boot)
    assert machine.calls("modprobe") == ["modprobe nvidia-uvm"]
    assert "Nothing to change" in machine.setup("--yes")
