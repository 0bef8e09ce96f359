"""The library is in every process of a slice, and most of them never touch a card."""

import re
import shutil
import subprocess

import pytest

from kubexpu.limiter import LIBRARY_NAME
from kubexpu.native import native_path

# Each layer finds the one below it, as an interposer does.
LAYER = """
#include <dlfcn.h>
int depth(void) {
    int (*below)(void) = dlsym(RTLD_NEXT, "depth");
    return 1 + (below ? below() : 0);
}
"""
# `own` is in the default scope of this library alone.
PLUGIN = """
#include <dlfcn.h>
int own;
int finds_own(void) { return dlsym(RTLD_DEFAULT, "own") == &own; }
"""
PROGRAM = """
#include <dlfcn.h>
#include <stdio.h>
int depth(void);
int main(int argc, char **argv) {
    int (*finds_own)(void) = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "finds_own");
    printf("depth %d, own %d\\n", depth(), finds_own());
    void *scopes[] = {RTLD_DEFAULT, dlopen(NULL, RTLD_NOW), dlopen("libc.so.6", RTLD_NOW)};
    for (int i = 0; i < 3; i++) {
        void *found = dlsym(scopes[i], "cuMemAlloc_v2");
        printf("found %d, error %d\\n", found != NULL, dlerror() != NULL);
    }
}
"""


@pytest.fixture
def preload(tmp_path):
    """With no limits beside it, so that any attempt to read them would be heard."""
    return {"LD_PRELOAD": shutil.copy(native_path(LIBRARY_NAME), tmp_path)}


def test_dlsym_answers_as_it_does_without_the_library(tmp_path, preload):
    def build(name, source, *options):
        command = ["cc", "-D_GNU_SOURCE", "-fPIC", "-o", tmp_path / name, "-xc", "-", "-xnone"]
        subprocess.run([*command, *options, "-ldl"], input=source, text=True, check=True)
        return tmp_path / name

    layers = [build(name, LAYER, "-shared") for name in ("upper.so", "lower.so")]
    plugin = build("plugin.so", PLUGIN, "-shared")
    program = build("program", PROGRAM, "-Wl,--no-as-needed", *layers)

    alone = subprocess.check_output([program, plugin], env={}, text=True)
    assert alone == "depth 2, own 1\n" + "found 0, error 1\n" * 3
    assert subprocess.check_output([program, plugin], env=preload, text=True) == alone


def test_a_shell_hears_nothing(preload):
    script = "(echo forked); /bin/echo ran"
    result = subprocess.run(["/bin/sh", "-c", script], env=preload, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "forked\nran\n", "")


def test_the_library_asks_only_for_libc_and_for_nothing_newer_than_2_17():
    headers = subprocess.check_output(["objdump", "-p", native_path(LIBRARY_NAME)], text=True)
    needed = {name for name in re.findall(r"NEEDED +(\S+)", headers) if "ld-linux" not in name}
    assert needed == {"libc.so.6"}
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 17
