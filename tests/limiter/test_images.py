"""The library in other people's images: old, locked down, or with another libc."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from limiter.harness import MIB, OUT, running

from kubexpu.limiter import LIBRARY_NAME, USAGE_NAME, CardLimit, write_slice
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path
from release.project import Architecture
from release.toolchain import old_glibc

IDLE = Path(__file__).parents[2] / "benchmarks/_limiter"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

needs_mounts = pytest.mark.skipif(
    subprocess.run(["unshare", "--mount", *NOBODY, "true"], capture_output=True).returncode != 0,
    reason="needs root and mount namespaces",
)


def test_a_process_that_is_refused_is_told_by_the_code_alone_and_is_left_as_it_was(server):
    def traces(tenant):
        puppet = tenant.puppet()
        ascend = server.vendor is Vendor.ASCEND
        for size in (MIB, 1 << 40):
            puppet.call("aclrtMalloc" if ascend else "cuMemAlloc_v2", OUT, size, 0)
        process = Path(f"/proc/{puppet.process.pid}")
        status = re.findall(
            r"^(?:Umask|Threads|SigBlk|SigIgn|SigCgt):.*", (process / "status").read_text(), re.M
        )
        descriptors = sorted(link.name for link in (process / "fd").iterdir())
        return status, descriptors, puppet.process.communicate()

    limited, unlimited = server.slice(2048), server.slice(2048)
    del unlimited.environment["LD_PRELOAD"]
    # The management library that measures the first context keeps descriptors of its own.
    limited.probe("info")
    assert traces(limited) == traces(unlimited)


@needs_mounts
@pytest.mark.parametrize("model", ["910b", "a100"])
def test_a_user_who_can_write_nothing_but_the_usage_file_is_limited(model):
    with tempfile.TemporaryDirectory() as place, running(model, Path(place)) as server:
        tenant = server.slice(1024)
        probe = shutil.copy(native_path("workload/cardprobe"), place)
        for directory in (place, tenant.directory):
            Path(directory).chmod(0o755)
        subprocess.run(["chmod", "-R", "a+rwX", server.state, f"{place}/root/dev"], check=True)
        script = f"""
            set -e
            for path in {tenant.directory / USAGE_NAME} {server.state} {place}/root/dev; do
                mount --bind $path $path
            done
            for path in / /dev/shm {place}; do
                mount -o remount,bind,ro $(findmnt -no TARGET -T $path | tail -1)
            done
            if touch {place}/written 2>/dev/null; then exit 1; fi
            exec "$@"
        """
        settings = [f"{name}={value}" for name, value in tenant.environment.items()]
        command = [*NOBODY, "env", *settings, probe, server.vendor, "info", "fill", "64"]
        result = subprocess.run(
            ["unshare", "--mount", "sh", "-c", script, "-", *command],
            capture_output=True,
            text=True,
        )
        assert result.stderr == ""
        info, filled = map(json.loads, result.stdout.splitlines())
        assert (info["total_mib"], filled["code"]) == (1024, server.out_of_memory)
        assert 512 <= filled["allocated_mib"] < 1024


def run_in_image(image, program):
    """With the limiter named in the image's /etc/ld.so.preload, as in a pod."""
    for directory in ("etc", "opt/kubexpu"):
        (image / directory).mkdir(parents=True, exist_ok=True)
    shutil.copy(native_path(LIBRARY_NAME), image / "opt/kubexpu")
    (image / "etc/ld.so.preload").write_text(f"/opt/kubexpu/{LIBRARY_NAME}\n")
    command = ["unshare", f"--root={image}", program]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, result.stdout, result.stderr


def build_greeter(path, *options):
    source = 'int puts(const char *); int main(void) { puts("ran"); }'
    command = ["cc", "-xc", "-", "-xnone", "-o", path, *options]
    subprocess.run(command, input=source, text=True, check=True)


@needs_mounts
def test_a_static_program_runs(tmp_path):
    build_greeter(tmp_path / "greet", "-static")
    assert run_in_image(tmp_path, "/greet") == (0, "ran\n", "")


@pytest.mark.slow
@needs_mounts
@pytest.mark.skipif(not shutil.which("apt-get"), reason="musl is fetched with apt")
def test_a_musl_program_runs(tmp_path):
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    subprocess.run(["apt-get", "download", "-qq", "musl", "musl-dev"], cwd=tmp_path, check=True)
    image = tmp_path / "image"
    for package in tmp_path.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, image], check=True)
    start, loader = (next(image.rglob(name)) for name in ("Scrt1.o", "ld-musl-*.so.1"))
    libc = next(path for path in image.rglob("libc.so") if not path.is_symlink())
    interpreter = f"-Wl,--dynamic-linker=/{loader.relative_to(image)}"
    build_greeter(
        image / "greet", "-nostdlib", "-pie", start, f"-L{libc.parent}", "-lc", interpreter
    )
    assert run_in_image(image, "/greet") == (0, "ran\n", "")


@pytest.fixture(scope="module")
def sysroot():
    return old_glibc(Architecture.of_this_host())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vendor", "libraries", "refusal"),
    [
        (Vendor.ASCEND, ("libascendcl.so", "libdcmi.so"), 207001),
        (Vendor.NVIDIA, ("libcuda.so.1", "libnvidia-ml.so.1"), 2),
    ],
)
def test_it_limits_under_glibc_2_17(sysroot, tmp_path, vendor, libraries, refusal):
    """The simulated drivers need a newer glibc, so the driver is the benchmark's idle one."""
    old = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64"]
    old += [f"-Wl,--dynamic-linker={sysroot}/lib64/ld-2.17.so"]
    build = ["cc", *old, f"-DASCEND={int(vendor is Vendor.ASCEND)}"]
    compute, management = (tmp_path / name for name in libraries)
    # Like the real drivers, it brings the thread library along.
    driver = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-lpthread", IDLE / "idle_driver.c"]
    subprocess.run([*build, *driver, "-o", compute], check=True)
    management.symlink_to(compute)
    program = [IDLE / "calls.c", "-o", tmp_path / "calls", "-ldl", "-pthread"]
    subprocess.run([*build, *program], check=True)
    build_greeter(tmp_path / "greet", *old)

    uuid = "GPU-00000000-0000-0000-0000-000000000000"
    write_slice(tmp_path, vendor, [CardLimit(uuid=uuid, index=0, memory_mib=500, core_percent=50)])
    environment = {
        "LD_PRELOAD": str(tmp_path / LIBRARY_NAME),
        "LD_LIBRARY_PATH": f"{sysroot}/lib64:{tmp_path}",
    }

    def run(program, *arguments):
        command = [tmp_path / program, *map(str, arguments)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        return result.returncode, result.stderr

    assert run("greet") == (0, "")  # It has neither libdl nor libpthread.
    assert run("calls", "launch") == (0, "")
    # The context takes 100 MiB, and each allocation 4.
    assert run("calls", "allocate", 3 * MIB, 100) == (0, "")
    assert run("calls", "allocate", 3 * MIB, 101) == (1, f"the driver answered {refusal}\n")
