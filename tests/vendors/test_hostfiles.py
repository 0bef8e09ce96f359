import os
import subprocess
from pathlib import Path

import pytest

from kubexpu.model.edits import DeviceNode
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.loader import load_library


@pytest.mark.parametrize("target", ["/etc/passwd", "../../../../../../../etc/passwd"])
def test_links_lead_to_the_hosts_files_and_not_to_ours(host, put, target):
    put("/etc/passwd", "the host's")
    put("/usr/link", link_to=target)
    assert host.text("/usr/link") == "the host's"


def test_a_loop_of_links_does_not_exist(host, put):
    put("/a", link_to="/b")
    put("/b", link_to="/a")
    assert not host.exists("/a/file")


def test_settings_read_the_same_however_they_were_saved(host, put):
    put("/info", '\ufeffVersion = 25.0.rc1.1\r\n# Old=1\r\n\r\nRoot="/opt/a=b" # moved\r\n')
    assert host.settings("/info") == {"Version": "25.0.rc1.1", "Root": "/opt/a=b"}


def test_device_numbers_are_read_from_the_node():
    assert HostFiles(Path("/")).device_node("/dev/zero") == DeviceNode("/dev/zero", 1, 5)


@pytest.mark.parametrize(("text", "node"), [("1\n", 1), ("0\n", 0), ("-1\n", None)])
def test_numa_node(host, put, text, node):
    put("/sys/bus/pci/devices/0000:c1:00.0/numa_node", text)
    assert host.numa_node("0000:c1:00.0") == node


@pytest.fixture
def chain(tmp_path):
    """Three libraries, each needing the next, in a directory that the loader does not know."""
    (tmp_path / "lib").mkdir()
    # Names are unique to the test, because a loaded library stays for the life of the process.
    top, middle, bottom = (f"{name}-{os.urandom(4).hex()}" for name in ("top", "middle", "bottom"))
    for name, source, needs in (
        (bottom, "int bottom(void) { return 7; }", []),
        (middle, "int bottom(void); int middle(void) { return bottom(); }", [f"-l{bottom}"]),
        (top, "int middle(void); int top(void) { return middle(); }", [f"-l{middle}"]),
    ):
        command = f"cc -shared -fPIC -xc - -o lib{name}.so -Wl,-soname,lib{name}.so -L.".split()
        subprocess.run(command + needs, input=source, text=True, cwd=tmp_path / "lib", check=True)
    return f"/lib/lib{top}.so", f"lib{bottom}.so"


def test_a_library_loads_with_what_it_needs_from_the_drivers_directories(host, chain):
    top, _ = chain
    assert load_library(host, top, ["/lib"]).top() == 7


def test_a_missing_dependency_is_named(host, chain, tmp_path):
    top, bottom = chain
    (tmp_path / "lib" / bottom).unlink()
    with pytest.raises(DriverError, match=bottom):
        load_library(host, top, ["/lib"])
