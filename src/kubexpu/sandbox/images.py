"""Builds the sandbox's two images from this host's glibc and shell, as there is no registry."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from kubexpu.native import native_path
from kubexpu.sandbox import cards
from kubexpu.sandbox.preflight import SYSTEM_PATH
from kubexpu.sandbox.registry import publish

WORKLOAD_IMAGE = "localhost/kubexpu-workload:latest"
PAUSE_IMAGE = "localhost/kubexpu-pause:latest"

HOST_TOOLS = (
    "base64 bash cat chmod cp cut date echo env false grep head id ls mkdir rm sed sh sleep sort "
    "stat tail tar touch tr true wc"
)
GLIBC_PARTS = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libgcc_s.so.1")


def build_images(registry: Path) -> None:
    with tempfile.TemporaryDirectory() as pause, tempfile.TemporaryDirectory() as workload:
        _add_programs(Path(pause), [native_path("workload/pause")])
        publish(registry, PAUSE_IMAGE, Path(pause), command=["/usr/bin/pause"])
        _fill_workload(Path(workload))
        publish(registry, WORKLOAD_IMAGE, Path(workload), command=["/bin/sh"])


def _fill_workload(root: Path) -> None:
    tools = [shutil.which(name, path=SYSTEM_PATH) for name in HOST_TOOLS.split()]
    own = [path for path in native_path("workload").iterdir() if path.name != "pause"]
    libraries = _add_programs(root, [*(Path(tool) for tool in tools if tool), *own])
    glibc = next(library.parent for library in libraries if library.name == "libc.so.6")
    for name in GLIBC_PARTS:
        if (glibc / name).exists():
            _copy(glibc / name, root)

    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0:root:/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    cann = cards.install_cann(root).relative_to(root)
    (root / "etc/ld.so.conf").write_text(f"/{cann}\n")
    _run("ldconfig", "-X", "-r", str(root))


def _add_programs(root: Path, programs: list[Path]) -> set[Path]:
    """Copies programs to /usr/bin with the libraries that they load, and returns those."""
    for name in ("bin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    listing = _run("ldd", *map(str, programs))
    libraries = set(map(Path, re.findall(r"(/\S+) \(0x", listing)))
    for library in libraries:
        _copy(library, root)
    return libraries


def _copy(path: Path, root: Path) -> None:
    target = root / path.relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)


def _run(*command: str) -> str:
    return subprocess.check_output(command, env={"PATH": SYSTEM_PATH}, text=True)
