"""The steps of docs/install/migration.md, with the agent as a pod."""

import re
from pathlib import Path

import pytest
from chart.conftest import image  # noqa: F401
from chart.releases import Release, new_space, without_kubexpu
from cluster.harness import GPU, assignment, eventually

from moving.nodes import FIRST, SECOND, MovingNode, restart, worker

PAGE = Path(__file__).parents[2] / "docs/install/migration.md"

pytestmark = pytest.mark.slow


@pytest.fixture
def nodes(tmp_path, image):  # noqa: F811
    with without_kubexpu(tmp_path, [("2080ti", "containerd")] * 2, [image]) as sandbox:
        nodes = [MovingNode(sandbox, name) for name in (FIRST, SECOND)]
        try:
            for node in nodes:
                node.start_plugin("nvidia", "unheard-of.sock")
            yield nodes
        finally:
            for node in nodes:
                node.stop_plugin()


def test_one_node_and_one_namespace_move_and_come_back(nodes):
    node, _ = nodes
    sandbox, release = node.sandbox, Release(node.sandbox)
    pilot, rest = new_space(sandbox, "pilot"), new_space(sandbox, "rest")
    rest.create(worker("old", {GPU: 1}, on=FIRST))
    rest.started("old")
    release.install(*re.findall(r"--set '?([^\s']+)", PAGE.read_text()))
    pilot.create(worker("early", {GPU: 1}, on=SECOND))
    assert pilot.started("early")["spec"]["schedulerName"] == "default-scheduler"

    sandbox.label(FIRST, {"cards": "kubexpu"})
    node.told("AnotherPlugin")
    node.stop_plugin()
    assert "rest/old" in node.told("CardsTakenOver")
    eventually(lambda: list(node.holds.values()) == ["inherited"])
    pilot.create(worker("slice", {GPU: 1, "nvidia.com/gpumem": 1024}))
    (ours,) = assignment(pilot.started("slice"))["main"]
    assert assignment(rest.get("old"))["main"] == list(node.holds) != [ours]
    restart(rest, "old")
    rest.create(worker("unrouted", {GPU: 1}, on=SECOND))
    assert rest.started("unrouted")["spec"]["schedulerName"] == "default-scheduler"
    assert not node.events("ChipOccupied")

    pilot.clear()
    sandbox.label(FIRST, {"cards": None})
    eventually(lambda: not release.pods("agent"))
    kubeconfig = f"--kubeconfig={sandbox.layout.kubeconfig}"
    sandbox.command("cluster", "clean", "--node", FIRST, kubeconfig, check=True)
    node.start_plugin("nvidia")
    node.offers(4)
    pilot.create(worker("back", {GPU: 3}, on=FIRST))
    assert pilot.started("back")["spec"]["schedulerName"] == "default-scheduler"
