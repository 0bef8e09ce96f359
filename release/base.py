"""The image's lowest layer: Debian 12's C library and Python, and a shell.

The packages are only unpacked. None of their programs runs, so any host builds either architecture.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.sandbox.fetching import DEBIAN_12, debian_mirror, debian_packages
from release.project import Architecture, cached_by, run

PYTHON_VERSION = "3.11"
PYTHON = f"python{PYTHON_VERSION}"
PACKAGE_RECORDS = "var/lib/dpkg/status.d"
"""Where vulnerability scanners look in an image that has no package manager."""

# The host's driver libraries and tools are loaded beside these, hence the C++ library.
# Ascend's also calls sh, mount and grep.
_PACKAGES = (
    *("base-files", "busybox", "gcc-12-base", "libc-bin", "libc6", "libgcc-s1", "libstdc++6"),
    *(f"{PYTHON}-minimal", f"lib{PYTHON}-minimal", f"lib{PYTHON}-stdlib"),
    *("libbz2-1.0", "libexpat1", "libffi8", "liblzma5", "libssl3", "libuuid1", "zlib1g"),
)
_COMMANDS = (
    "awk base64 basename cat chmod chroot cp cut date df dirname du echo env false find grep head "
    "id kill ln ls mkdir mount mv nsenter ps readlink rm sed sh sleep sort stat tail tar tee test "
    "touch tr true uname wc which xargs"
)
_UNUSED = (
    *(f"usr/share/{name}" for name in ("gcc", "gdb", "info", "lintian", "man")),
    "usr/lib/*/gconv",
    f"usr/lib/{PYTHON}/pydoc_data",
    f"usr/lib/{PYTHON}/sitecustomize.py",
    f"usr/lib/{PYTHON}/test",
    # Their libraries are left out.
    *(
        f"usr/lib/{PYTHON}/lib-dynload/{module}.*"
        for module in ("_crypt", "_curses", "_curses_panel", "_dbm", "_sqlite3", "nis", "readline")
    ),
)
_ACCOUNTS = {
    "passwd": "root:x:0:0::/root:/bin/sh\nnonroot:x:65532:65532::/tmp:/bin/false\n",
    "group": "root:x:0:\nnonroot:x:65532:\n",
}


def base_root(architecture: Architecture) -> Path:
    def make(directory: Path) -> None:
        _unpack(root := directory / "root", architecture)
        _finish(root)
        is_native = architecture is Architecture.of_this_host()
        byte_compile(root, f"usr/lib/{PYTHON}", compiler_root=root if is_native else None)

    recipe = Path(__file__).read_text()
    return cached_by(f"image-base-{architecture}", recipe, make) / "root"


def byte_compile(root: Path, directory: str, compiler_root: Path | None = None) -> None:
    """With the image's own Python, as built for this host: the result suits any architecture."""
    here = Architecture.of_this_host()
    system = compiler_root or base_root(here)
    libraries = [system / parent / here.triplet for parent in ("lib", "usr/lib")]
    loader = [str(libraries[0] / here.loader), "--library-path", ":".join(map(str, libraries))]
    # File times do not survive in a layer, so the sources are not to be checked.
    options = ["-q", "-f", "--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/"]
    run(*loader, system / "usr/bin" / PYTHON, "-IB", "-m", "compileall", *options, root / directory)


def remove(root: Path, patterns: Iterable[str]) -> None:
    for path in [path for pattern in patterns for path in root.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _unpack(root: Path, architecture: Architecture) -> None:
    if not (shutil.which("apt-get") and debian_mirror()):
        raise KubexpuError(
            "the image is made of Debian's packages, and this host is not Debian 12 or 13; "
            "build it from the Containerfile"
        )
    (records := root / PACKAGE_RECORDS).mkdir(parents=True)
    with debian_packages(_PACKAGES, DEBIAN_12, architecture.short_name) as files:
        for file in files:
            run("dpkg", "--extract", file, root)
            (records / file.name.partition("_")[0]).write_text(run("dpkg", "--field", file))


def _finish(root: Path) -> None:
    remove(root, _UNUSED)
    for path in list(root.glob("usr/share/doc/*/*")):
        if path.name != "copyright":
            remove(path.parent, [path.name])
    for name in _COMMANDS.split():
        (root / "bin" / name).symlink_to("busybox")
    (root / "usr/bin/env").symlink_to("../../bin/busybox")
    for name, text in _ACCOUNTS.items():
        (root / "etc" / name).write_text(text)
    # As on every host, so that a mount under either name is found under the other.
    remove(root, ["var/run"])
    (root / "var/run").symlink_to("../run")
