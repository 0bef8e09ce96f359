"""The first step of each install page, in a private root with stand-in installers."""

import platform
import re
import shlex
import subprocess
import sys

import pytest
from doctor.hosts import CONFIG, containerd_config
from setup.conftest import KERNEL
from setup.stand_ins import distribution, installer_script
from setup.test_nvidia import UBUNTU

from install.pages import commands
from kubexpu.sandbox import cards

SERVERS = {"nvidia": ("a100", "ubuntu"), "ascend": ("910c", "openEuler")}
TOOLS = {"nvidia": "nvidia-smi", "ascend": "npu-smi"}
MODULES = {"nvidia": ["nvidia"], "ascend": ["drv_pcie_host", "mdev"]}


class BareNode:
    def __init__(self, root, vendor, state):
        model, system = SERVERS[vendor]
        self.root, self.vendor, self.server, self.state = root, vendor, cards.server(model), state
        silicon, version = self.server.silicon, self.server.driver_version
        self.card = root.card(self.server.pci_vendor, silicon.pci_device, silicon.pci_class)
        distribution(root, system, {k: v for k, v in UBUNTU.items() if v == version})
        root.write("/proc/modules", "ext4 4096 0 - Live 0x0\n")
        root.write(f"/lib/modules/{KERNEL}/modules.dep", "")
        root.write(CONFIG, containerd_config())
        root.program("containerd", "echo containerd v1.7.24")

    def run(self, sudo, program, *arguments):
        assert sudo == "sudo"
        if program == "reboot":
            return self.reboot()
        assert program == "kubexpu"
        words = [self.download(word) if word.endswith(".run") else word for word in arguments]
        # As the machine itself is never set up, neither is it examined.
        where = ["--host-root", self.root.directory] if words[0] == "doctor" else []
        command = [sys.executable, "-m", "kubexpu", *words, *where]
        return subprocess.run(command, input="y\n", capture_output=True, text=True)

    def download(self, name):
        part, version = re.search(r"npu-(\w+?)_([\d.]+\d)", name).groups()
        path = f"/root/{name.replace('aarch64', platform.machine())}"
        return str(self.root.write(path, installer_script(part, version)))

    def reboot(self):
        """If a driver was installed, the simulated one takes its place and is loaded."""
        root = self.root
        assert root.calls("apt-get", "firmware")
        root.reboot()
        for file in self.card.iterdir():
            file.unlink()
        self.card.rmdir()
        cards.install(self.server, root.directory, self.state, seed="install", plain=True)
        # The simulated tools cannot run with this as their root.
        (root / "/usr/local/bin/npu-smi").unlink(missing_ok=True)
        root.program(TOOLS[self.vendor], "")
        modules = MODULES[self.vendor]
        root.write("/proc/modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in modules))
        built = "".join(f"updates/{name}.ko:\n" for name in modules)
        root.write(f"/lib/modules/{KERNEL}/modules.dep", built)


@pytest.mark.parametrize("vendor", SERVERS)
def test_a_bare_node_ends_with_no_finding(machine, tmp_path, vendor):
    node = BareNode(machine, vendor, tmp_path / "state")
    results = [node.run(*shlex.split(line, comments=True)) for line in commands(vendor)[1]]
    for result in filter(None, results):
        print(result.stdout, result.stderr)
    bare, begun, _, finished, healthy = results

    assert (bare.returncode, "first broken: module" in bare.stdout) == (1, True)
    assert (begun.returncode, "Reboot this node" in begun.stdout + begun.stderr) == (0, True)
    assert (finished.returncode, "Done" in finished.stdout + finished.stderr) == (0, True)
    assert healthy.returncode == 0
    assert f"pci: {node.server.chip_count} x " in healthy.stdout
    assert "kubexpu-runtime" in machine.read(CONFIG)
