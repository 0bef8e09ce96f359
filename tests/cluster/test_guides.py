"""The manifests of published guides, read in place, with only image and command changed."""

import re
import textwrap

import pytest
import yaml

from cluster.harness import IDLE, IMAGE, assignment, eventually
from cluster.nodes import A100, ASCEND_310, ASCEND_910C, RTX_2080

CHIP_ROW = re.compile(r"^\| \d+ +(\d+) +\| \w{4}:\w\w:\w\w\.\d ", re.MULTILINE)


@pytest.fixture
def guide(shared):
    return lambda number: next(shared.glob(f"seeds/{number}_*.txt")).read_text()


def excerpt(text, pattern):
    return textwrap.dedent(re.search(pattern, text, re.DOTALL)[1])


def run(space, manifest, *command):
    spec = manifest["spec"].get("template", manifest)["spec"]
    (main,) = spec["containers"]
    main.pop("args", None)
    main.update(image=IMAGE, command=command)
    manifest["metadata"]["namespace"] = space.name
    space.create(manifest)
    return space.started(eventually(space.pods)[0]["metadata"]["name"])


def test_gpu_pod_adds_vectors_on_the_a100(space, guide):
    manifest = yaml.safe_load(excerpt(guide("000"), r"kubectl apply -f -\n(.*?)\nEOF"))
    item = run(space, manifest, "vectoradd")
    assert item["spec"]["nodeName"] == A100
    eventually(lambda: space.get("gpu-pod")["status"]["phase"] == "Succeeded")
    assert "Test PASSED" in space.logs("gpu-pod").splitlines()


def test_cce_npu_test_sees_exactly_one_310(space, guide):
    manifest = yaml.safe_load(excerpt(guide("002"), r"\n( +kind: Deployment.*?) +```"))
    item = run(space, manifest, "sh", "-c", IDLE)
    table = space.shell(item["metadata"]["name"], "npu-smi info")
    assert item["spec"]["nodeName"] == ASCEND_310
    assert len(CHIP_ROW.findall(table)) == 1, table
    assert re.search(r"^\| \d+ +310 +\| OK", table, re.MULTILINE), table


def test_the_910c_deployment_gets_one_card_and_shows_it_as_the_guide_does(space, guide):
    manifest = yaml.safe_load(excerpt(guide("004"), r"\n(apiVersion: apps/v1.*?: volcano\n)"))
    item = run(space, manifest, "sh", "-c", IDLE)
    assert item["spec"]["nodeName"] == ASCEND_910C
    assert assignment(item) == {"npu": ["Ascend910-0", "Ascend910-1"]}

    def layout(table):
        """The figures that move are blanked, each keeping its place."""
        moving = r"(?<=\| )\d+\.\d(?= )|(?<=     )\d\d(?=     )|\d{4}(?= / 65536)"
        return re.sub(moving, lambda figure: "#" * len(figure[0]), table).strip()

    printed = excerpt(guide("004"), r"# npu-smi info\n(.*?)\n\n")
    assert layout(space.shell(item["metadata"]["name"], "npu-smi info")) == layout(printed)


@pytest.mark.parametrize(
    ("example", "chips", "limits"), [(1, 1, (8192, 50)), (2, 1, (8192, 0)), (3, 2, None)]
)
def test_vnpu_examples(space, guide, example, chips, limits):
    spec = yaml.safe_load(re.findall(r"^spec:\n.*?\n\n", guide("003"), re.S | re.M)[example])[
        "spec"
    ]
    # The guide prints a fragment: one container's resources, with no name or list around them.
    spec["containers"] = [{"name": "main", **spec["containers"]}]
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vnpu"}, "spec": spec}
    run(space, manifest, "cardprobe", "ascend", "info", "hold")

    seen = space.step("vnpu")
    assert seen["devices"] == chips
    if limits:
        assert seen["total_mib"] == limits[0]
        assert f"core_percent={limits[1]}" in space.shell("vnpu", "cat /opt/kubexpu/limits").split()
    else:
        assert seen["total_mib"] > 60 * 1024
        assert space.shell("vnpu", "ls /opt/kubexpu") == ""


def test_the_2080ti_node_has_the_hardware_labels_of_the_forum_post(sandbox, guide):
    printed = dict(re.findall(r"(nvidia\.com/gpu\.(?!deploy)\S+)=(\S+)", guide("001")))
    assert len(printed) == 8
    assert printed.items() <= sandbox.node(RTX_2080)["metadata"]["labels"].items()
