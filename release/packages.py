"""The image's upper layers: kubexpu's dependencies, and kubexpu itself."""

import fcntl
import sys
import tempfile
from pathlib import Path

from release.base import PYTHON, PYTHON_VERSION, byte_compile, remove
from release.project import LOCK_FILE, PROJECT, REPOSITORY, Architecture, cached_by, run
from release.toolchain import compiler_for, old_glibc

PREFIX = "usr/lib/kubexpu"
"""Not /opt/kubexpu, where a container with cards has its claim mounted."""
SITE_PACKAGES = f"{PREFIX}/lib/{PYTHON}/site-packages"

_ONLY_FOR_THE_SANDBOX = ("py-rattler",)
_UNUSED = ("bin", ".lock", "**/tests", "**/*.pyi", "**/*.pyx", "**/*.[ach]")
# These name the directories of the build.
_INSTALLERS_NOTES = ("RECORD", "direct_url.json", "uv_*.json")


def dependencies_root(architecture: Architecture) -> Path:
    wanted = [
        each for each in PROJECT["dependencies"] if not each.startswith(_ONLY_FOR_THE_SANDBOX)
    ]

    def make(directory: Path) -> None:
        root = directory / "root"
        choice = ["--python-version", PYTHON_VERSION, "--only-binary", ":all:"]
        choice += ["--python-platform", f"{architecture}-manylinux_2_36"]
        _install(root, *choice, "--constraints", LOCK_FILE, *wanted)
        remove(root / SITE_PACKAGES, _UNUSED)
        byte_compile(root, SITE_PACKAGES)

    recipe = (wanted, LOCK_FILE.read_text(), _UNUSED, SITE_PACKAGES)
    return cached_by(f"image-dependencies-{architecture}", recipe, make) / "root"


def install_kubexpu(root: Path, architecture: Architecture) -> None:
    """From a wheel of the working tree, so the image holds what pip would install."""
    with tempfile.TemporaryDirectory() as scratch:
        _install(root, "--no-deps", "--no-cache", _build_wheel(Path(scratch), architecture))
    remove(root / SITE_PACKAGES, ["bin", ".lock"])
    byte_compile(root, SITE_PACKAGES)

    (programs := root / PREFIX / "bin").mkdir()
    (root / PREFIX / "pyvenv.cfg").write_text("home = /usr/bin\n")
    (programs / "python").symlink_to(f"/usr/bin/{PYTHON}")
    (programs / "cardprobe").symlink_to(f"/{SITE_PACKAGES}/kubexpu/_native/workload/cardprobe")
    for name in PROJECT["scripts"]:
        (programs / name).write_text(f"#!/{PREFIX}/bin/python\n{script_of(name)}")
        (programs / name).chmod(0o755)


def script_of(command: str) -> str:
    module, _, function = PROJECT["scripts"][command].partition(":")
    return f"from {module} import {function}\n\n{function}()\n"


def _build_wheel(directory: Path, architecture: Architecture) -> Path:
    definitions = {
        "CMAKE_C_COMPILER": compiler_for(architecture),
        "KUBEXPU_SYSROOT": str(old_glibc(architecture)),
    }
    if architecture is not Architecture.of_this_host():
        definitions |= {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": architecture}
    (objects := REPOSITORY / "build" / f"release-{architecture}").mkdir(parents=True, exist_ok=True)
    settings = [f"-Ccmake.define.{name}={value}" for name, value in definitions.items()]
    build = ["uv", "build", "--wheel", "--no-build-isolation", "--python", sys.executable]
    with objects.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(*build, *settings, f"-Cbuild-dir={objects}", "--out-dir", directory, REPOSITORY)
    return next(directory.glob("*.whl"))


def _install(root: Path, *arguments: str | Path) -> None:
    install = ["uv", "pip", "install", "--python", sys.executable, "--link-mode", "copy"]
    run(*install, "--no-compile-bytecode", "--target", root / SITE_PACKAGES, *arguments)
    remove(root / SITE_PACKAGES, (f"*.dist-info/{name}" for name in _INSTALLERS_NOTES))
