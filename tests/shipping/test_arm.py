"""The builds for aarch64, under qemu-user. It is named each time, so binfmt is not needed."""

import platform
import re
import shutil

import pytest

from release.archive import archive_name
from release.project import REPOSITORY, VERSION, Architecture
from release.toolchain import old_glibc
from shipping.builds import unpack_image
from shipping.manual import commands
from shipping.roots import require, succeed
from shipping.test_image import IMPORT_ALL, NATIVE, elf_files

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the other tests cover this host"),
]

ARM = Architecture.AARCH64
MANIFEST = """
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: main, image: a, resources: {limits: {huawei.com/Ascend910: 2}}}]}
"""


def emulate(*command, **options):
    return succeed(shutil.which("qemu-aarch64"), *command, env={}, **options)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    require("qemu-aarch64")
    directory = tmp_path_factory.mktemp("arm")
    made = succeed("sh", "-ec", script := commands("Building"), cwd=REPOSITORY).splitlines()
    assert {str(REPOSITORY / name) for name in re.findall(r"dist/[\w.-]+", script)} < set(made)
    succeed("tar", "-xzf", f"{REPOSITORY}/dist/{archive_name(ARM)}.tar.gz", cwd=directory)
    return directory / archive_name(ARM)


@pytest.fixture(scope="module")
def root(top):
    settings = unpack_image(top / "image.tar", root := top.with_name("root"))
    assert settings["architecture"] == "arm64"
    return root


def test_every_program_and_library_is_for_arm(top, root):
    for directory in (top, root):
        assert {elf["e_machine"] for _, elf in elf_files(directory)} == {"EM_AARCH64"}


def test_the_images_kubexpu_runs(root):
    python = ["-L", root, "-0", root / "usr/lib/kubexpu/bin/python", root / "usr/bin/python3.11"]
    # Python would follow the image's absolute paths on this host.
    python = ["-E", f"PYTHONHOME={root}/usr", "-E", f"PYTHONPATH={root / NATIVE}/../..", *python]
    kubexpu = [*python, root / "usr/lib/kubexpu/bin/kubexpu"]
    assert emulate(*kubexpu, "--version") == f"kubexpu {VERSION}\n"
    assert '"cards": 2' in emulate(*kubexpu, "check", "--json", "-", input=MANIFEST)
    emulate(*python, "-c", IMPORT_ALL)


def test_the_archives_kubexpu_runs_on_its_own_libraries(top):
    """The launcher's exec is beyond qemu, which shows what was asked and is then asked that."""
    trace = f"{shutil.which('qemu-aarch64')} -strace {top}/bin/kubexpu --version 2>&1 || true"
    line = next(each for each in succeed("sh", "-c", trace).splitlines() if " execve(" in each)
    command = line.partition("{")[2].partition(",NULL}")[0].replace('"', "").split(",")
    assert command[0] == f"{top}/lib/{ARM.loader}"
    assert emulate(*command) == f"kubexpu {VERSION}\n"


def test_the_native_parts_load_under_the_oldest_glibc(root):
    libraries = old_glibc(ARM) / "lib64"
    loader = [libraries / ARM.loader, "--library-path", f"{libraries}:{root / NATIVE}/simcard"]
    preload = ["-E", f"LD_PRELOAD={root / NATIVE}/libkubexpu.so", "-E", "LD_BIND_NOW=1"]
    for program in ("workload/cardprobe", "simcard/npu-smi"):
        trace = ["-E", "LD_TRACE_LOADED_OBJECTS=1", "-E", "LD_WARN=1"]
        listing = emulate(*preload, *trace, *loader, root / NATIVE / program)
        assert "libkubexpu.so" in listing
        assert "not found" not in listing
