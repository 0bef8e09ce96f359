"""The tests of the native code again, under each sanitizer and on aarch64."""

import os
import platform
import shutil
import subprocess

import pytest
from proofs import builds
from proofs.downloads import REPOSITORY

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

NATIVE_TESTS = ("tests/compute", "tests/limiter", "tests/runtime", "tests/simcard")
# These are about how the released library fits an image, which no other build is made for.
IMAGES = {"test_images": "they need a library and programs that stand alone"}
NOT_SANITIZED = IMAGES | {
    "test_the_library_asks_only_for_libc": "this build also asks for the sanitizer's runtime",
}
NOT_THREAD_SANITIZED = NOT_SANITIZED | {
    "test_the_watcher_takes_no_signal": "it counts threads, and the sanitizer has one",
}
NOT_EMULATED = IMAGES | {
    "test_a_shell_hears_nothing": "the shell is the host's",
    "test_ldcache and not (out_of_the_image or failing or wrong_use)": "ldconfig is the host's",
    "test_the_wrapper_never_runs_itself": "the wrapper does not know the launcher for itself",
    "test_each_of_its_names_has_a_next_runtime": "it does not know the launcher for itself",
    "test_memory_comes_back_when_a_process_ends and fork": "qemu ignores MADV_DONTFORK",
    "test_the_watcher_takes_no_signal": "it counts threads, and qemu has one",
    "test_a_lone_tenant_with_no_cap_is_not_timed": "it counts threads, and qemu has one",
    "test_runs_of_one_state_take_turns": "kubexpu run must start with one thread",
    "test_physical_memory_lives_until_its_last": "it reads through two mappings; see mremap.c",
    "test_a_full_chip_refuses": "qemu spends memory on each page of address space",
}

# Each sanitizer must find its fault in a library that is loaded as the tests load theirs.
FAULTS = """
#include <pthread.h>
#include <stdlib.h>
static volatile int count = 32;
static void *add(void *none) { for (int i = 0; i < 100000; i++) count++; return none; }
int address(void) { volatile char *bytes = malloc(count); return bytes[count]; }
int undefined(void) { return 1 << count; }
int thread(void) {
    pthread_t other;
    pthread_create(&other, NULL, add, NULL);
    return pthread_join(other, add(NULL));
}
"""
FINDINGS = {"address": "heap-buffer-overflow", "undefined": "shift exponent", "thread": "data race"}


def run_native_tests(install, left_out):
    path = f"{install.python.parent}:{os.environ['PATH']}"
    selection = ["-m", "not slow", "-k", " and ".join(f"not ({name})" for name in left_out)]
    options = ["-q", "-pno:cacheprovider", f"--basetemp={install.directory.parent}/tests"]
    command = [install.python, "-m", "pytest", *options, *selection, *NATIVE_TESTS]
    return subprocess.run(command, cwd=REPOSITORY, env=os.environ | {"PATH": path}).returncode


def take_reports(directory):
    text = "".join(path.read_text() for path in directory.iterdir())
    for path in directory.iterdir():
        path.unlink()
    return text


@pytest.mark.parametrize("sanitizer", builds.SANITIZER_RUNTIMES)
def test_under_sanitizer(sanitizer, tmp_path):
    install, reports = builds.sanitized(sanitizer, tmp_path)
    faults = tmp_path / "faults.so"
    build = [install.directory / "bin/cc", "-shared", "-fPIC", "-xc", "-", "-o", faults]
    subprocess.run(build, input=FAULTS, text=True, check=True)
    tenant = [install.python, "-IS", "-c", f"import ctypes; ctypes.CDLL('{faults}').{sanitizer}()"]
    subprocess.run(tenant, env={"LD_PRELOAD": install.native / "libkubexpu.so"})
    assert FINDINGS[sanitizer] in take_reports(reports)

    status = run_native_tests(
        install, NOT_THREAD_SANITIZED if sanitizer == "thread" else NOT_SANITIZED
    )
    if findings := take_reports(reports):
        pytest.fail(findings, pytrace=False)
    assert status == 0


@pytest.mark.skipif(platform.machine() == "aarch64", reason="every test runs on aarch64 here")
@pytest.mark.skipif(not shutil.which("apt-get"), reason="takes Python for aarch64 from Debian")
def test_on_aarch64(tmp_path):
    install = builds.emulated(tmp_path)
    machine = [install.python, "-c", "import platform; print(platform.machine())"]
    assert subprocess.check_output(machine, text=True) == "aarch64\n"
    assert run_native_tests(install, NOT_EMULATED) == 0
