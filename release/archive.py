"""The offline archive: kubexpu with its own Python and C library, the image and the chart.

Its programs are the image's own files, laid out so that they run from any directory.
"""

import hashlib
import shutil
import tempfile
from email.parser import HeaderParser
from importlib import metadata
from pathlib import Path

from release.base import PACKAGE_RECORDS, PYTHON, base_root
from release.image import DEFAULT_TAG, write_image
from release.packages import SITE_PACKAGES, dependencies_root, install_kubexpu, script_of
from release.project import PROJECT, REPOSITORY, VERSION, Architecture, run
from release.tarballs import pack
from release.toolchain import compiler_for

_FROM_THE_CHECKOUT = ("charts/kubexpu", "deploy")
_MODULE_DIRS = (f"lib/{PYTHON}", f"lib/{PYTHON}/lib-dynload", f"lib/{PYTHON}/site-packages")


def archive_name(architecture: Architecture) -> str:
    return f"kubexpu-{VERSION}-linux-{architecture}"


def build_archive(output: Path, architecture: Architecture) -> None:
    """Its checksum goes beside it, as OUTPUT.sha256."""
    with tempfile.TemporaryDirectory() as own_dir, tempfile.TemporaryDirectory() as contents:
        own, top = Path(own_dir), Path(contents, archive_name(architecture))
        install_kubexpu(own, architecture)
        write_image(top / "image.tar", own, architecture, DEFAULT_TAG)
        _add_python(top, architecture)
        for root in (dependencies_root(architecture), own):
            shutil.copytree(root / SITE_PACKAGES, top / _MODULE_DIRS[-1], dirs_exist_ok=True)
        _add_commands(top, architecture)
        for name in _FROM_THE_CHECKOUT:
            shutil.copytree(REPOSITORY / name, top / name)
        shutil.copy(REPOSITORY / "docs/install/offline.md", top / "README.md")
        _add_licences(top, base_root(architecture))
        files = sorted(path for path in top.rglob("*") if path.is_file())
        (top / "SHA256SUMS").write_text("".join(_checksum_line(file, top) for file in files))
        pack(top.parent, output)
    output.with_name(f"{output.name}.sha256").write_text(_checksum_line(output, output.parent))


def _add_python(top: Path, architecture: Architecture) -> None:
    base = base_root(architecture)
    shutil.copytree(base / "usr/lib" / PYTHON, top / "lib" / PYTHON, symlinks=True)
    for parent in ("lib", "usr/lib"):
        for library in (base / parent / architecture.triplet).glob("*.so*"):
            shutil.copy(library, top / "lib", follow_symlinks=False)
    (top / "libexec").mkdir()
    shutil.copy(base / "usr/bin" / PYTHON, top / "libexec/python")
    # With this file Python also ignores PYTHONPATH, which CANN's profile sets for another version.
    (top / "bin").mkdir()
    (top / "bin/python._pth").write_text("".join(f"../{name}\n" for name in _MODULE_DIRS))


def _add_commands(top: Path, architecture: Architecture) -> None:
    options = ["-static", "-s", "-Os", "-Wall", "-Wextra", f'-DLOADER="{architecture.loader}"']
    source, launcher = Path(__file__).with_name("launcher.c"), top / "bin/python"
    run(compiler_for(architecture), *options, source, "-o", launcher)
    for name in PROJECT["scripts"]:
        shutil.copy(launcher, top / "bin" / name)
        (top / "libexec" / name).write_text(script_of(name))


def _add_licences(top: Path, base: Path) -> None:
    """The index names each part's exact version, by which its source is found."""
    shutil.copytree(base / "usr/share/common-licenses", top / "licenses/debian/common-licenses")
    index = []
    for record in sorted((base / PACKAGE_RECORDS).iterdir()):
        notice = base / "usr/share/doc" / record.name / "copyright"
        shutil.copy(notice, top / "licenses/debian" / record.name)
        version = HeaderParser().parsestr(record.read_text())["Version"]
        index.append(f"debian/{record.name} {version}\n")
    (top / "licenses/python").mkdir()
    for notes in (top / _MODULE_DIRS[-1]).glob("*.dist-info"):
        package = metadata.Distribution.at(notes)
        if package.name != PROJECT["name"]:
            (top / "licenses/python" / package.name).write_bytes(_notices_in(notes))
            index.append(f"python/{package.name} {package.version}\n")
    (top / "licenses/index.txt").write_text("".join(sorted(index)))


def _notices_in(notes: Path) -> bytes:
    """A package's licence files; failing those, its metadata, which names the licence."""
    files = [path for path in sorted(notes.rglob("*")) if path.is_file()]
    notices = [path for path in files if "licen" in str(path.relative_to(notes)).lower()]
    return b"\n".join(path.read_bytes() for path in notices or [notes / "METADATA"])


def _checksum_line(file: Path, directory: Path) -> str:
    """As sha256sum writes it."""
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return f"{digest}  {file.relative_to(directory)}\n"
