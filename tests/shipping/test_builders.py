"""Buildah builds the Containerfile, and it and Skopeo push to a registry on loopback."""

import json
import os
import shlex
import socket
import subprocess
import urllib.request
from functools import partial

import pytest
from cluster.harness import eventually

from kubexpu.sandbox.fetching import DEBIAN_12, cached, from_debian
from kubexpu.sandbox.registry import MANIFEST_TYPE
from release.image import DEFAULT_TAG
from release.project import REPOSITORY, VERSION, Architecture
from shipping.builds import unpack_image
from shipping.manual import commands
from shipping.roots import (
    APART,
    copy_checkout,
    make_fresh_debian,
    network_settings,
    require,
    run_in,
    succeed,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

BASE = "localhost/debian:12"
REGISTRIES = ".config/containers/registries.conf"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"


@pytest.fixture
def shell(tmp_path):
    """Runs a script with a store of images that is the test's own."""
    require("buildah", "skopeo")
    places = f'graphroot = "{tmp_path}/store"\nrunroot = "{tmp_path}/run"'
    (tmp_path / "storage.conf").write_text(f'[storage]\ndriver = "vfs"\n{places}\n')
    (tmp_path / REGISTRIES).parent.mkdir(parents=True)
    (tmp_path / REGISTRIES).touch()
    # The builder would raise the limits, which not every root may do.
    (tmp_path / "containers.conf").write_text("[containers]\ndefault_ulimits = []\n")
    settings = {
        "BUILDAH_ISOLATION": "chroot",
        "CONTAINERS_CONF": f"{tmp_path}/containers.conf",
        "CONTAINERS_STORAGE_CONF": f"{tmp_path}/storage.conf",
        "HOME": str(tmp_path),
    }

    def shell(script, directory=tmp_path, **variables):
        command = [*APART, "--mount-proc", "bash", "-ec", script]
        return succeed(*command, cwd=directory, env=os.environ | settings | variables)

    return shell


def listing(root):
    return {(path.relative_to(root), path.lstat().st_mode) for path in root.rglob("*")}


@pytest.mark.parametrize("architecture", Architecture)
def test_the_containerfile_gives_the_same_files(shell, architecture, tmp_path):
    checkout, own = copy_checkout(tmp_path / "checkout"), tmp_path / "own.tar"
    succeed(REPOSITORY / "scripts/image", "--arch", architecture, "--output", own)
    make_fresh_debian(tmp_path / "debian")
    variables = shlex.join(f"--env={name}={value}" for name, value in network_settings().items())
    shell(f"""
        buildah from --name base scratch; buildah add base debian /
        buildah config --env=PATH=/usr/sbin:/usr/bin {variables} base
        buildah commit --rm base {BASE}
    """)
    build = commands("With a container engine").replace("arm64", architecture.short_name)
    build = build.replace("=linux/amd64", f"=linux/{Architecture.of_this_host().short_name}")
    options = f"--pull-never --build-arg BASE={BASE}"
    shell(build.replace(" -t ", f" {options} -t "), checkout)
    shell(f"buildah push {DEFAULT_TAG} docker-archive:built.tar")

    built, wanted = (
        unpack_image(file, file.with_suffix("")) for file in (tmp_path / "built.tar", own)
    )
    assert built["architecture"] == architecture.short_name
    built["config"]["Labels"].pop("io.buildah.version")
    assert {key: built["config"][key] for key in wanted["config"]} == wanted["config"]
    assert listing(tmp_path / "built") == listing(tmp_path / "own")
    if architecture is Architecture.of_this_host():
        slice_ = "kubexpu run --simulate 910b --memory 8Gi -- npu-smi info"
        assert "8192" in run_in(tmp_path / "built", slice_, PATH="/usr/lib/kubexpu/bin:/bin")


@pytest.fixture
def registry(tmp_path):
    package = cached("docker-registry", partial(from_debian, "docker-registry", DEBIAN_12), print)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    settings = {"version": 0.1, "storage": storage, "http": {"addr": address}}
    (tmp_path / "registry.json").write_text(json.dumps(settings))
    command = [package / "usr/bin/docker-registry", "serve", tmp_path / "registry.json"]
    log = tmp_path / "registry.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            eventually(lambda: "listening on" in log.read_text())
            yield address
        finally:
            server.terminate()


def test_pushing_to_a_registry(shell, registry, image, tmp_path):
    def stored(kind):
        address = f"http://{registry}/v2/kubexpu/manifests/{VERSION}"
        request = urllib.request.Request(address, headers={"Accept": kind})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    settings = f'[[registry]]\nlocation = "{registry}"\ninsecure = true\n'
    (tmp_path / REGISTRIES).write_text(settings)
    shell(commands("Pushing to your own registry"), image.parent, REGISTRY=registry)
    assert len(stored(MANIFEST_TYPE)["layers"]) == 3

    for architecture in Architecture:
        output = tmp_path / f"kubexpu-{VERSION}-image-{architecture}.tar"
        succeed(REPOSITORY / "scripts/image", "--arch", architecture, "--output", output)
    shell(commands("For nodes of both architectures"), REGISTRY=registry)
    platforms = [each["platform"]["architecture"] for each in stored(INDEX_TYPE)["manifests"]]
    assert platforms == ["amd64", "arm64"]
