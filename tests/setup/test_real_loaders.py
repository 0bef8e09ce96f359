"""The real containerd reads each file before and after the edit. `config dump` starts no daemon."""

import shutil
import subprocess
import tomllib
from functools import partial
from pathlib import Path

import pytest

from kubexpu.host.engines.containerd import CRI_PLUGINS
from kubexpu.host.engines.model import ConfigError, Engine, Kind, parse_version
from kubexpu.host.engines.reading import read_configuration
from kubexpu.host.setup.runtime.wrapping import WRAPPER
from kubexpu.sandbox.fetching import DEBIAN_12, DEBIAN_13, cached, from_debian
from kubexpu.vendors.hostfiles import HostFiles
from setup.test_runtime import COMMENTED, CRI

OWN = {
    "empty": "",
    "commented": COMMENTED,
    "off": 'disabled_plugins = ["cri"] # as Docker\'s package has it\n',
    "import": f'imports = ["HERE/*.conf"]\n{COMMENTED}',
    "braces": f'version = 2\n{CRI}.containerd.runtimes = {{ runc = {{ runtime_type = "io.containerd'
    '.runc.v2", options = { SystemdCgroup = true } } }\n',
    "v1": '[plugins.linux]\nruntime = "/opt/ascend-docker-runtime"\n[plugins.cri]\n'
    "systemd_cgroup = true\n[plugins.cri.containerd.runtimes.runc]\n"
    'runtime_type = "io.containerd.runtime.v1.linux"\n',
    "v3": COMMENTED.replace("grpc.v1.cri", "cri.v1.runtime").replace("= 2", "= 3"),
}
SAMPLES = (
    "broken-cri-disabled",
    "unversioned-ascend-v1-shim",
    "v2-k3s-nvidia-not-default",
    "v2-nvidia-default",
    "v3-ascend-default",
)
SUITES = {"containerd-1.6": DEBIAN_12, "containerd": DEBIAN_13, "containerd-2": "forky"}


@pytest.fixture(
    scope="module",
    # Debian's next release changes from day to day.
    params=["containerd-1.6", "containerd", pytest.param("containerd-2", marks=pytest.mark.slow)],
)
def containerd(request):
    if not shutil.which("apt-get"):
        pytest.skip("these come from Debian")
    fetch = partial(from_debian, "containerd", SUITES[request.param])
    program = cached(request.param, fetch, print) / "usr/bin/containerd"
    return program, parse_version(subprocess.check_output([program, "--version"], text=True))


def dumped(program, file):
    """The default's name, and each runtime's binary and cgroup driver."""
    result = subprocess.run([program, "-c", file, "config", "dump"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    document = tomllib.loads(result.stdout)
    if set(document["disabled_plugins"]) & set(CRI_PLUGINS.values()):
        return None
    section = document["plugins"][CRI_PLUGINS[min(document["version"], 3)]]["containerd"]
    runtimes = {}
    for name, table in section["runtimes"].items():
        options = {key.lower(): value for key, value in table.get("options", {}).items()}
        if table["runtime_type"] != "io.containerd.runtime.v1.linux":
            runtimes[name] = options.get("binaryname") or None, options.get("systemdcgroup", False)
    return section["default_runtime_name"], runtimes


def as_we_read(version, file):
    engine = Engine(kind=Kind.CONTAINERD, config=str(file), version=version)
    configuration = read_configuration(HostFiles(Path("/")), engine)
    runtimes = {
        name: (handler.binary, bool(handler.systemd_cgroup))
        for name, handler in configuration.handlers.items()
        if handler.shim != "io.containerd.runtime.v1.linux"
    }
    return None if configuration.cri_disabled_in else (configuration.default, runtimes)


def check(root, containerd, file, name):
    program, version = containerd
    if name.startswith("v1") and version >= (2,):
        pytest.skip("containerd 2 does not read version 1")
    if name.startswith("v3") and version < (2,):
        with pytest.raises(ConfigError, match="needs containerd 2"):
            as_we_read(version, file)
        return
    assert as_we_read(version, file) == dumped(program, file)
    root.setup("runtime", "--config", file)
    default, runtimes = dumped(program, file)
    assert as_we_read(version, file) == (default, runtimes)
    assert all(runtimes[each][0].startswith(WRAPPER) for each in (default, "nvidia", "ascend"))
    assert runtimes["ascend"][1] == runtimes["nvidia"][1] == runtimes[default][1]
    assert "Nothing to change" in root.setup("runtime", "--config", file)


@pytest.mark.parametrize("name", OWN)
def test_own_files(root, tmp_path, containerd, name):
    (tmp_path / "pause.conf").write_text(f'version = 2\n[{CRI}]\nsandbox_image = "p"\n')
    (file := tmp_path / "config.toml").write_text(OWN[name].replace("HERE", str(tmp_path)))
    check(root, containerd, file, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_samples(root, tmp_path, shared, containerd, name):
    sample = shared / f"samples/runtime-config/containerd-{name}.toml"
    check(root, containerd, shutil.copyfile(sample, tmp_path / "config.toml"), name)


def test_containerds_own_default_file(root, tmp_path, containerd):
    text = subprocess.check_output([containerd[0], "config", "default"], text=True)
    (file := tmp_path / "config.toml").write_text(text.replace("/etc/containerd/", f"{tmp_path}/"))
    check(root, containerd, file, "default")
