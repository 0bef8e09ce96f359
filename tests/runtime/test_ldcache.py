"""The update-ldcache hook, on images that are directories."""

import json
import os
import platform
import re
import shutil
import subprocess

import pytest

from kubexpu.native import native_path

LDCONFIG = shutil.which("ldconfig", path="/sbin:/usr/sbin")
SYSTEM_DIRS = ["/usr/lib64", f"/usr/lib/{platform.machine()}-linux-gnu"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libdriver.so.1"
    command = ["cc", "-shared", "-xc", "-", "-o", path, f"-Wl,-soname,{path.name}"]
    subprocess.run(command, input=b"int driver;", check=True)
    return path


@pytest.fixture
def rootfs(tmp_path, library):
    (tmp_path / "config.json").write_text(json.dumps({"root": {"path": "rootfs"}}))
    (tmp_path / "rootfs/driver").mkdir(parents=True)
    shutil.copy(library, tmp_path / "rootfs/driver")
    return tmp_path / "rootfs"


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    return tmp_path / "outside"


def run_hook(rootfs, *arguments, inside=()):
    arguments = arguments or (LDCONFIG, "/driver")
    return subprocess.run(
        [*inside, native_path("kubexpu-runtime"), "update-ldcache", *arguments],
        input=json.dumps({"ociVersion": "1.0.2", "bundle": str(rootfs.parent)}),
        capture_output=True,
        text=True,
    )


def cached(rootfs):
    return subprocess.check_output([LDCONFIG, "-p", "-C", rootfs / "etc/ld.so.cache"], text=True)


def test_an_image_without_etc_gets_a_cache(rootfs):
    assert run_hook(rootfs).returncode == 0
    assert "=> /driver/libdriver.so.1" in cached(rootfs)


def test_the_directories_outlive_the_tenants_own_ldconfig(rootfs):
    (rootfs / "etc/ld.so.conf.d").mkdir(parents=True)
    (rootfs / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    run_hook(rootfs)
    subprocess.run([LDCONFIG, "-r", rootfs, "-X"], check=True)
    assert "=> /driver/libdriver.so.1" in cached(rootfs)


def install(library, rootfs, *directories, conf="include /etc/ld.so.conf.d/*.conf\n"):
    (rootfs / "etc/ld.so.conf.d").mkdir(parents=True)
    (rootfs / "etc/ld.so.conf").write_text(conf)
    for directory in directories:
        (rootfs / directory[1:]).mkdir(parents=True)
        shutil.copy(library, rootfs / directory[1:])


def places(rootfs):
    """Those of the library, the one that the loader takes first."""
    return re.findall(r"=> (.*)/libdriver", cached(rootfs))


@pytest.mark.parametrize("system", SYSTEM_DIRS)
def test_a_driver_in_the_systems_directory_leaves_the_images_order_alone(rootfs, library, system):
    install(library, rootfs, system, "/usr/local/lib")
    (rootfs / system[1:] / "libc.so.6").touch()
    (rootfs / "etc/ld.so.conf.d/libc.conf").write_text("/usr/local/lib\n")
    run_hook(rootfs, LDCONFIG, system, "/driver")
    assert places(rootfs) == ["/driver", "/usr/local/lib", system]
    subprocess.run([LDCONFIG, "-r", rootfs, "-X"], check=True)
    assert places(rootfs) == ["/driver", "/usr/local/lib", system]


@pytest.mark.parametrize("system", SYSTEM_DIRS)
def test_an_image_of_another_family_than_the_host_keeps_its_own_libraries(rootfs, library, system):
    install(library, rootfs, system)
    run_hook(rootfs)
    assert places(rootfs) == ["/driver", system]


@pytest.mark.parametrize(("hosts", "images"), [SYSTEM_DIRS, SYSTEM_DIRS[::-1]])
def test_the_driver_goes_before_a_stale_copy_in_another_familys_image(
    rootfs, library, hosts, images
):
    install(library, rootfs, hosts, images)
    (rootfs / images[1:] / "libc.so.6").touch()
    (rootfs / "etc/ld.so.conf.d/multiarch.conf").write_text(images)
    run_hook(rootfs, LDCONFIG, hosts)
    assert places(rootfs) == [hosts, images]


@pytest.mark.parametrize("system", SYSTEM_DIRS)
def test_an_image_that_reads_no_drop_ins_still_finds_the_driver(rootfs, library, system):
    install(library, rootfs, system, conf="/opt/lib\n")
    run_hook(rootfs, LDCONFIG, system)
    assert places(rootfs) == [system]


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("etc", "."),
        ("etc/ld.so.conf.d", "."),
        ("etc/ld.so.conf.d/00-kubexpu.conf", "file"),
        ("etc/ld.so.conf.d/zz-kubexpu.conf", "file"),
        ("etc/ld.so.cache", "file"),
        ("etc/ld.so.cache~", "file"),
        ("var/cache", "."),
    ],
)
def test_no_link_leads_out_of_the_image(rootfs, outside, link, target):
    (rootfs / link).parent.mkdir(parents=True, exist_ok=True)
    (rootfs / link).symlink_to(outside / target)
    if link.endswith(".conf"):
        (rootfs / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    assert run_hook(rootfs).returncode == 0
    assert list(outside.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting procfs needs root")
def test_no_link_leads_out_through_the_containers_proc(rootfs, outside):
    (rootfs / "proc").mkdir()
    (rootfs / "var").mkdir()
    (rootfs / "var/cache").symlink_to(f"/proc/1/root{outside}")
    container = ["unshare", "--pid", "--fork", f"--mount-proc={rootfs}/proc"]
    if subprocess.run([*container, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no namespaces")

    assert run_hook(rootfs, inside=container).returncode == 0
    assert list(outside.iterdir()) == []
    assert "libdriver" in cached(rootfs)


@pytest.mark.parametrize("ldconfig", ["/bin/false", "/no/ldconfig"])
def test_a_failing_ldconfig_is_a_warning(rootfs, ldconfig):
    result = run_hook(rootfs, ldconfig, "/driver")
    assert result.returncode == 0
    assert f"warning: {ldconfig} failed" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((LDCONFIG,), "usage"),
        (("ldconfig", "/driver"), 'absolute paths, not "ldconfig"'),
        ((LDCONFIG, "-v"), 'absolute paths, not "-v"'),
    ],
)
def test_wrong_use_is_an_error(rootfs, arguments, cause):
    result = run_hook(rootfs, *arguments)
    assert result.returncode == 1
    assert cause in result.stderr
