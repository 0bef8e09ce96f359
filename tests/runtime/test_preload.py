"""The preload hook, in a mount namespace that is laid out as a runtime leaves it."""

import hashlib
import json
import os
import shutil
import subprocess

import pytest

from kubexpu.native import native_path

LIMITER = "/opt/kubexpu/libkubexpu.so"
RUNTIME = native_path("kubexpu-runtime")
NAMESPACE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]

pytestmark = pytest.mark.skipif(
    subprocess.run([*NAMESPACE, "true"], capture_output=True).returncode != 0,
    reason="this machine allows no namespaces",
)


class Container:
    def __init__(self, bundle):
        self.bundle, self.claim, self.rootfs = bundle, bundle / "claim", bundle / "rootfs"
        self.library = self.claim / "libkubexpu.so"
        self.images_list = self.rootfs / "etc/ld.so.preload"
        self.images_list.parent.mkdir(parents=True)
        self.images_list.touch()
        self.claim.mkdir()
        shutil.copyfile(native_path(self.library.name), self.library)
        (self.claim / "ld.so.preload").write_text(f"{LIMITER}\n")
        (bundle / "config.json").write_text(json.dumps({"root": {"path": "rootfs"}}))

    def start(self, mount_point="etc/ld.so.preload"):
        """Standard output is the list as the container then sees it."""
        script = 'mount --bind -o ro "$1/ld.so.preload" "$2" && "$0" preload "$1" && cat "$2"'
        return subprocess.run(
            [*NAMESPACE, "sh", "-c", script, RUNTIME, self.claim, self.rootfs / mount_point],
            input=json.dumps({"bundle": str(self.bundle)}),
            capture_output=True,
            text=True,
            timeout=20,
        )

    def link_list(self, target):
        """A runtime mounts on the link's target, which it makes inside the image."""
        self.images_list.unlink()
        self.images_list.symlink_to(target)
        (self.rootfs / "target").touch()


@pytest.fixture
def container(tmp_path):
    return Container(tmp_path)


@pytest.mark.parametrize(
    ("own", "kept"),
    [
        ("", []),
        ("/lib/a.so", ["/lib/a.so"]),
        ("a.so:b.so\tc.so  d.so\n\ne.so\n", ["a.so", "b.so", "c.so", "d.so", "e.so"]),
        ("# none.so\n/usr/$LIB/a.so # nor-this.so\n", ["/usr/$LIB/a.so"]),
        (f"a.so\n{LIMITER}\n", ["a.so"]),
    ],
)
def test_the_limiter_comes_first_and_the_images_preloads_follow(container, own, kept):
    container.images_list.write_text(own)
    assert container.start().stdout.splitlines() == [LIMITER, *kept]
    assert container.images_list.read_text() == own


def test_a_restart_lists_only_what_the_image_has_now(container):
    container.images_list.write_text("first.so second.so")
    for _ in range(2):
        assert container.start().stdout.split() == [LIMITER, "first.so", "second.so"]
    container.images_list.write_text("a.so")
    assert container.start().stdout.split() == [LIMITER, "a.so"]


def test_a_link_is_followed_inside_the_image(container):
    container.link_list("/target")
    (container.rootfs / "target").write_text("a.so")
    assert container.start("target").stdout.split() == [LIMITER, "a.so"]


@pytest.mark.parametrize("target", ["{bundle}/outside", "../../outside", "ld.so.preload"])
def test_no_link_leads_out_of_the_image(container, target):
    (container.bundle / "outside").write_text("the-hosts-secret")
    container.link_list(target.format(bundle=container.bundle))
    assert container.start("target").stdout.split() == [LIMITER]


def test_a_pipe_in_the_lists_place_holds_nothing_up(container):
    container.images_list.unlink()
    os.mkfifo(container.images_list)
    assert container.start().stdout.split() == [LIMITER]


def test_a_huge_list_is_refused(container):
    container.images_list.write_text("a.so\n" * 20_000)
    result = container.start()
    assert result.returncode == 1
    assert "larger than 64 KiB" in result.stderr


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (None, "No such file"),
        (lambda content: b"", "cut short"),
        (lambda content: content[:8192], "cut short"),
        (lambda content: content[:-1], "cut short"),
        (flip_a_bit, "does not match its checksum"),
    ],
)
def test_a_damaged_limiter_fails_the_start(container, damage, cause):
    if damage:
        container.library.write_bytes(damage(container.library.read_bytes()))
    else:
        container.library.unlink()
    result = container.start()
    assert result.returncode == 1
    assert str(container.library) in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("length", [0, 55, 56, 63, 64, 119, 120])
def test_the_checksum_is_sha256_at_every_edge_of_its_padding(container, length):
    content = bytes(range(255, 255 - length, -1))
    stamp = f"\nkubexpu-sha256 {hashlib.sha256(content).hexdigest()}"
    container.library.write_bytes(content + stamp.encode())
    assert container.start().returncode == 0


@pytest.mark.parametrize("arguments", [[], ["claim"], ["/claim", "/another"]])
def test_wrong_use_is_an_error(arguments):
    result = subprocess.run([RUNTIME, "preload", *arguments], capture_output=True, text=True)
    assert result.returncode == 1
    assert "usage" in result.stderr
