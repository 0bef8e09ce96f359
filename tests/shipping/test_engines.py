"""The real containerd and Docker import the image, and the archive serves a plain container."""

import pytest
from cluster.harness import IMAGE, eventually, running
from setup.nodes.conftest import SYSTEMCTL, Node

from release.archive import archive_name
from release.image import DEFAULT_TAG
from release.project import VERSION, Architecture
from shipping.manual import commands
from shipping.roots import succeed

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

NODES = (("a100", "docker"), ("310p", "containerd-1.6"), ("310p", "containerd"))


@pytest.fixture(scope="module")
def top(archive, tmp_path_factory):
    succeed("tar", "-xzf", archive, "-C", directory := tmp_path_factory.mktemp("unpacked"))
    return directory / archive_name(Architecture.of_this_host())


@pytest.fixture(scope="module")
def sandbox(top, tmp_path_factory):
    with running(tmp_path_factory.mktemp("engines"), NODES, "--kubernetes=1.22") as sandbox:
        yield sandbox


def import_image(node, engine, top):
    lines = commands("Importing the image").replace("/opt/kubexpu", str(top)).splitlines()
    node.shell(next(line for line in lines if line.endswith(f"# {engine}")))


@pytest.mark.parametrize("name", ["node-1", "node-2"], ids=["1.6", "1.7"])
def test_containerd_imports_it_and_kubelet_runs_it(sandbox, top, name):
    import_image(Node(sandbox, name), "containerd", top)
    spec = f'--overrides={{"spec": {{"nodeName": "{name}"}}}}'
    pod = [name, f"--image={DEFAULT_TAG}", "--image-pull-policy=Never", "--restart=Never", spec]
    kubectl = sandbox.layout.kubectl()
    succeed(*kubectl, "run", *pod, "--", "--version")
    eventually(lambda: succeed(*kubectl, "logs", name) == f"kubexpu {VERSION}\n", 45)


def test_docker_loads_and_runs_it_as_nobody_on_a_read_only_root(sandbox, top):
    import_image(node := Node(sandbox, "node-0"), "Docker", top)
    run = f"docker run --rm --network none --read-only --user 65532 {DEFAULT_TAG} --version"
    assert node.shell(run) == f"kubexpu {VERSION}\n"


def test_the_archives_setup_gives_a_plain_container_its_cards(sandbox, top):
    node = Node(sandbox, "node-0")
    node.write("/usr/local/bin/systemctl", SYSTEMCTL)
    node.shell(f"{top}/bin/kubexpu setup runtime --yes")
    assert f"{top}/bin/python" in node.shell("cat /etc/kubexpu/plain-cards")
    assert node.shell(f"docker run --rm --gpus 2 {IMAGE} nvidia-smi").count("A100") == 2
