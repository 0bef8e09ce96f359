"""Other builds of the native code, each in an install where the ordinary tests can run.

Tests load the libraries into Python, start the programs, and compile some of their own. So a build
brings its own `python` and `cc`, and the tests need not know which build they have.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile
from proofs import downloads
from proofs.downloads import DEBIAN_PYTHON, REPOSITORY
from proofs.installs import THIS_PYTHON, Install

CC = shutil.which("cc")
ARM_CC = "aarch64-linux-gnu-gcc"
QEMU = "qemu-aarch64"

SANITIZER_RUNTIMES = {"address": "asan", "undefined": "ubsan", "thread": "tsan"}
SANITIZER_OPTIONS = {
    # The drivers keep their state until exit, as Python does, so leaks say nothing.
    "address": "detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1",
    "undefined": "print_stacktrace=1",
    "thread": "die_after_fork=0:allocator_may_return_null=1:atexit_sleep_ms=0",
}


def compile_native(directory, prefix, **settings):
    """Builds in `directory`, and installs what the wheel would hold under `prefix`."""
    tools = Path(sys.executable).parent
    settings |= {"KUBEXPU_WERROR": "ON", "CMAKE_MAKE_PROGRAM": tools / "ninja"}
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    for arguments in (
        ["-S", REPOSITORY / "native", "-B", directory, "-GNinja", *definitions],
        ["--build", directory],
        ["--install", directory, "--prefix", prefix],
    ):
        subprocess.run([tools / "cmake", *arguments], check=True)


def sanitized(sanitizer, directory):
    """Every finding, by any process, is also written to a file in `reports`."""
    install = Install(directory / "install")
    (reports := directory / "reports").mkdir()
    runtime = SANITIZER_RUNTIMES[sanitizer]

    # The options are linked in, because tenants start with an empty environment.
    options = json.dumps(f"{SANITIZER_OPTIONS[sanitizer]}:log_path={reports}/{runtime}")
    source = directory / "options.c"
    source.write_text(f"const char *__{runtime}_default_options(void) {{ return {options}; }}")
    subprocess.run([CC, "-fPIC", "-c", source], cwd=directory, check=True)
    flags = [f"-fsanitize={sanitizer}", "-g", "-fno-omit-frame-pointer"]
    linked = directory / "options.o"
    compile_native(
        directory / "build",
        install.native,
        CMAKE_C_FLAGS=shlex.join([*flags, "-O1"]),
        CMAKE_EXE_LINKER_FLAGS=linked,
        CMAKE_SHARED_LINKER_FLAGS=linked,
    )
    _write_script(install.directory / "bin/cc", f'exec {_quoted(CC, *flags, linked)} "$@"')

    # The runtime must be in Python from the start. LD_PRELOAD would put it in every child too.
    subprocess.run([CC, "-shared", linked, "-o", directory / "options.so"], check=True)
    library = subprocess.check_output([CC, f"-print-file-name=lib{runtime}.so"], text=True).strip()
    loader = [_interpreter_of(THIS_PYTHON), "--preload", f"{directory}/options.so {library}"]
    _replace_python(install, [*loader, "--argv0"], THIS_PYTHON)
    return install, reports


def emulated(directory):
    """aarch64 under qemu-user. A launcher stands in for each program, so binfmt is not needed."""
    system = downloads.arm_system()
    python = system / f"usr/bin/python{DEBIAN_PYTHON}"
    install = Install(directory / "install", python, DEBIAN_PYTHON)
    packages = downloads.arm_packages("hypothesis", "msgspec")
    (install.packages / "aarch64.pth").write_text(f"{packages}\n")  # Sorts first, so it wins.
    mremap = Path(__file__).with_name("mremap.c")
    subprocess.run([ARM_CC, "-D_GNU_SOURCE", "-fPIC", "-c", mremap], cwd=directory, check=True)
    compile_native(
        directory / "build",
        install.native,
        CMAKE_BUILD_TYPE="Release",
        CMAKE_C_COMPILER=ARM_CC,
        CMAKE_SHARED_LINKER_FLAGS=f"-Wl,--wrap=mremap {directory}/mremap.o",
        CMAKE_SYSTEM_NAME="Linux",
        CMAKE_SYSTEM_PROCESSOR="aarch64",
    )

    qemu = [shutil.which(QEMU), "-L", system, "-0"]
    _replace_python(install, qemu, python, "-DEMULATED")
    launcher = _quoted(*_launcher_command(qemu), "-DEMULATED")
    wrap = install.directory / "bin/emulate"
    _write_script(wrap, f'mv "$1" "$1.arm" && exec {launcher} "-DTARGET=\\"$1.arm\\"" -o "$1"')
    for path in list(install.native.rglob("*")):
        if path.is_file() and os.access(path, os.X_OK) and ".so" not in path.suffixes:
            subprocess.run([wrap, path], check=True)
    _write_script(
        install.directory / "bin/cc",
        f"""{ARM_CC} "$@" || exit
        for word; do
            case $word in -shared | -c | -E | -print-*) exit ;; esac
            [ "$previous" = -o ] && program=$word
            previous=$word
        done
        exec emulate "$program" """,
    )
    return install


def _replace_python(install, through, target, *flags):
    install.python.unlink()
    target_flag = f"-DTARGET={json.dumps(str(target))}"
    command = [*_launcher_command(through), *flags, target_flag, "-o", install.python]
    subprocess.run(command, check=True)


def _launcher_command(through):
    words = ", ".join(json.dumps(str(word)) for word in through)
    source = Path(__file__).with_name("launcher.c")
    return [CC, "-static", "-D_GNU_SOURCE", source, f"-DTHROUGH={words}"]


def _interpreter_of(program):
    with program.open("rb") as file:
        return next(ELFFile(file).iter_segments("PT_INTERP")).get_interp_name()


def _quoted(*words):
    return shlex.join(map(str, words))


def _write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
