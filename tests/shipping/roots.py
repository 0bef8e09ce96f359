"""Systems in a directory, and how to run a script in one with nothing of this host in sight."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from cluster.harness import require_sandbox

from kubexpu.sandbox.fetching import DEBIAN_12, cached, debian_mirror, from_debian
from kubexpu.sandbox.preflight import SYSTEM_PATH
from release.project import REPOSITORY, Architecture
from release.toolchain import old_glibc

# The mounts are the namespace's own, and end with its first process.
APART = ("unshare", "--mount", "--pid", "--fork", "--kill-child")
_ENTER = Path(__file__).with_name("enter.py")

# How this host reaches its package mirrors.
_NETWORK_FILES = {
    "/etc/hosts": "etc/hosts",
    "/etc/resolv.conf": "etc/resolv.conf",
    "/etc/ssl/certs/ca-certificates.crt": "usr/local/share/ca-certificates/host.crt",
}
_NETWORK_WORDS = ("_PROXY", "SSL_", "_CERT", "_CA_BUNDLE", "_INDEX", "_TLS")


def network_settings():
    return {
        name: value
        for name, value in os.environ.items()
        if any(word in name.upper() for word in _NETWORK_WORDS)
    }


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=SYSTEM_PATH):
            pytest.fail(f"{program} is missing; run scripts/setup --all")


def succeed(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def run_in(root, script, *, status=0, as_a_host=False, **variables):
    """A host has the network and /sys. Any other root has neither."""
    require_sandbox()
    apart = [*APART, *(() if as_a_host else ("--net",))]
    enter = [sys.executable, "-P", _ENTER, root, "with-sys" if as_a_host else "without"]
    environment = {"PATH": SYSTEM_PATH, "HOME": "/root", **variables}
    environment |= network_settings() if as_a_host else {}
    return succeed(*apart, *enter, "/bin/sh", "-ec", script, status=status, env=environment)


def make_old_host(root):
    """CentOS 7's C library and a static BusyBox. It has no Python and no compiler."""
    glibc = old_glibc(Architecture.of_this_host())
    for name in ("lib64", "sbin"):
        shutil.copytree(glibc / name, root / name, symlinks=True)
    (root / "lib").symlink_to("lib64")
    for name in ("bin", "etc", "root", "usr/bin"):
        (root / name).mkdir(parents=True)
    package = cached("busybox", partial(from_debian, "busybox-static", DEBIAN_12), print)
    busybox = shutil.copy(package / "bin/busybox", root / "bin")
    for name in set(succeed(busybox, "--list").split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/ld.so.conf").touch()
    return root


def make_fresh_debian(root):
    """Debian 12's essential packages and apt, and no more."""
    require_sandbox()
    require("debootstrap")

    def bootstrap(directory):
        options = ["--variant=minbase", DEBIAN_12, directory / "root", debian_mirror()]
        succeed(*APART, "debootstrap", *options, env={"PATH": SYSTEM_PATH} | network_settings())

    succeed("cp", "-a", cached("debian-12", bootstrap, print) / "root", root)
    for source, target in _NETWORK_FILES.items():
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        (root / target).write_bytes(Path(source).read_bytes())
    return root


def copy_checkout(target):
    """As a fresh clone has it, with the changes that are not yet committed."""
    ignored = (line.rstrip("/") for line in (REPOSITORY / ".gitignore").read_text().split())
    return shutil.copytree(REPOSITORY, target, ignore=shutil.ignore_patterns(".git", *ignored))
