import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kubexpu.sandbox.preflight import SYSTEM_PATH
from setup.roots import Root

KERNEL = "5.15.0-test"
TOOLS = ("bash", "cat", "chmod", "grep", "ln", "mkdir", "rm", "sed", "touch")
USER_TOOLS = ("groupadd", "groupdel", "useradd", "userdel")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """Also the default of --host-root, so that no test here can set up the machine itself."""
    root = Root(tmp_path / "root")
    monkeypatch.setenv("KUBEXPU_HOST_ROOT", str(root.directory))
    return root


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tools")
    programs = [shutil.which(name, path=SYSTEM_PATH) for name in (*TOOLS, *USER_TOOLS)]
    listing = subprocess.check_output(["ldd", *programs], text=True)
    copies = {each: f"bin/{Path(each).name}" for each in programs}
    copies |= {each: each[1:] for each in re.findall(r"(/\S+) \(0x", listing)}
    for source, target in copies.items():
        (directory / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, directory / target)
    return directory


@pytest.fixture
def machine(root, tools):
    """A root in which programs can run: a shell, the real tools for users, and nothing else."""
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("a private root needs root")
    shutil.copytree(tools, root.directory, copy_function=os.link, dirs_exist_ok=True)
    root.write("/proc/sys/kernel/osrelease", KERNEL)
    root.write("/etc/passwd", "root:x:0:0::/root:/bin/bash\n")
    root.write("/etc/group", "root:x:0:\n")
    root.write("/etc/login.defs", "USERGROUPS_ENAB yes\n")
    (root / "/home").mkdir()
    root.program("systemctl", "")
    root.reboot()
    return root
