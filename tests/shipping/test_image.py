"""The image's files, looked at and run with no engine."""

import hashlib
import json
import re
import subprocess
import tarfile

import pytest
from elftools.elf.elffile import ELFFile

from kubexpu.errors import UsageError
from release.image import build_image
from release.packages import SITE_PACKAGES
from release.project import REPOSITORY, VERSION, Architecture
from release.toolchain import OLDEST_GLIBC
from shipping.builds import OTHER_VERSION, build_other_image, unpack_image
from shipping.roots import run_in

pytestmark = pytest.mark.timeout(900)

NATIVE = f"{SITE_PACKAGES}/kubexpu/_native"
IMPORT_ALL = """
import importlib, pkgutil, kubexpu, kubernetes_asyncio.config
for module in pkgutil.walk_packages(kubexpu.__path__, "kubexpu."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


class Unpacked:
    def __init__(self, image, root):
        self.root, self.settings = root, unpack_image(image, root)["config"]

    def run(self, script, **options):
        variables = dict(each.split("=") for each in self.settings["Env"])
        return run_in(self.root, script, **variables, **options)


@pytest.fixture(scope="module")
def inside(image, tmp_path_factory):
    return Unpacked(image, tmp_path_factory.mktemp("root"))


def elf_files(directory):
    for path in directory.rglob("*"):
        if path.is_file() and not path.is_symlink() and path.suffix not in (".py", ".pyc"):
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF":
                    yield path, ELFFile(file)


def test_every_blob_is_what_its_name_says(image):
    with tarfile.open(image) as tar:
        blobs = {name: tar.extractfile(name).read() for name in tar.getnames() if "blobs/" in name}
        (entry,) = json.load(tar.extractfile("index.json"))["manifests"]
    assert len(blobs) == 5
    for name, content in blobs.items():
        assert name == f"blobs/sha256/{hashlib.sha256(content).hexdigest()}"
    assert entry["annotations"]["io.containerd.image.name"] == f"localhost/kubexpu:{VERSION}"


def test_its_entry_point_runs_and_every_module_imports(inside):
    (entry_point,) = inside.settings["Entrypoint"]
    assert inside.run(f"{entry_point} --version") == f"kubexpu {VERSION}\n"
    steps = inside.run(f"python -v -c '{IMPORT_ALL}' 2>&1")
    assert "code object from '/usr/lib/kubexpu" in steps
    assert not re.findall(r"code object from \S+\.py$", steps, re.MULTILINE)


def test_it_has_what_probes_and_drivers_call(inside):
    assert "proc" in inside.run("cp /etc/passwd /tmp; sleep 0; /bin/mount | grep proc | cat")
    assert "cardprobe" in inside.run("cardprobe 2>&1 || true")


def test_every_library_that_is_needed_is_there(inside):
    present = {path.name for path in inside.root.rglob("*.so*")}
    for path, elf in elf_files(inside.root):
        for section in elf.iter_sections("SHT_DYNAMIC"):
            assert {tag.needed for tag in section.iter_tags("DT_NEEDED")} <= present, path


def test_no_simulated_library_is_on_the_loaders_path(inside):
    load = "python -c 'import ctypes; ctypes.CDLL(\"{}\")' 2>&1".format
    for name in ("libdcmi.so", "libnvidia-ml.so.1"):
        assert "No such file" in inside.run(load(name), status=1)
    inside.run(load(f"/{NATIVE}/simcard/libdcmi.so"))


def test_the_native_parts_ask_for_no_more_than_the_oldest_glibc(inside):
    wanted = {
        need.name.removeprefix("GLIBC_")
        for _, elf in elf_files(inside.root / NATIVE)
        for section in elf.iter_sections("SHT_GNU_verneed")
        for _, needs in section.iter_versions()
        for need in needs
    }
    assert max(wanted, key=lambda version: [*map(int, version.split("."))]) == OLDEST_GLIBC


def test_it_names_no_directory_of_the_build(inside):
    search = ["grep", "-rlF", f"{REPOSITORY}/native/", inside.root / NATIVE]
    assert subprocess.run(search, capture_output=True).stdout == b""


@pytest.mark.parametrize("tag", ["kubexpu:1", "localhost/kubexpu", "a.b/Kubexpu:1", "team/x:1", ""])
def test_a_name_that_engines_would_complete_is_refused(tag, tmp_path):
    with pytest.raises(UsageError, match="REGISTRY/NAME:TAG"):
        build_image(tmp_path / "image.tar", Architecture.of_this_host(), tag)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_second_build_gives_the_same_bytes(image, tmp_path):
    script = [REPOSITORY / "scripts/image", "--output", "again.tar"]
    subprocess.run(script, cwd=tmp_path, check=True, umask=0o077)
    assert subprocess.run(["cmp", image, tmp_path / "again.tar"]).returncode == 0


@pytest.mark.slow
def test_the_other_build_differs_and_limits(inside, tmp_path):
    build_other_image(tmp_path / "other.tar")
    other = Unpacked(tmp_path / "other.tar", tmp_path / "root")
    assert other.run("kubexpu --version") == f"kubexpu {OTHER_VERSION}\n"
    assert (
        len({(each.root / NATIVE / "libkubexpu.so").read_bytes() for each in (inside, other)}) == 2
    )
    assert "8192" in other.run("kubexpu run --simulate 910b --memory 8Gi -- npu-smi info")
