"""Profiles in a ConfigMap, on running nodes."""

import os
import signal
from contextlib import suppress

import pytest

from cluster.harness import ASCEND, Refused, assignment, container, eventually, pod, vnpu
from cluster.nodes import ASCEND_910B
from cluster.test_faults import node_events, offered, report

CONFIG_MAPS = "/api/v1/namespaces/kubexpu/configmaps"
NAME = "kubexpu-profiles"

ISLANDS = """\
format = 1

[[server]]
name = "two-islands"
when = [{ chip_name = "910B3" }]
topology = { group_size = 4, group_name = "island", counts = [1, 2, 4, 8] }
labels = { "example.com/chip" = "$chip_name" }

[[template]]
name = "vir02_1c_4g"
when = [{ chip_name = "910B3" }]
ai_cores = 2
suffix = "2c.1cpu.4g"
"""
RENAMED = """\
format = 1

[[family]]
name = "910b"
when = [{ chip_name = "910B3" }]
resource = "huawei.com/ascend-1980"
reserve_mib = 4096
"""


def inventory(sandbox):
    return report(sandbox, ASCEND_910B)["inventories"][0]


def labels(sandbox):
    return sandbox.node(ASCEND_910B)["metadata"]["labels"]


@pytest.fixture
def publish(space, sandbox):
    before = inventory(sandbox), labels(sandbox)

    def publish(text):
        config_map = {"metadata": {"name": NAME}, "data": {"ascend.toml": text}}
        try:
            sandbox.call("POST", CONFIG_MAPS, config_map)
        except Refused:
            sandbox.call("PUT", f"{CONFIG_MAPS}/{NAME}", config_map)

    yield publish
    with suppress(Refused):
        sandbox.call("DELETE", f"{CONFIG_MAPS}/{NAME}")
    space.clear()
    eventually(lambda: (inventory(sandbox), labels(sandbox)) == before)


@pytest.mark.slow
def test_a_profile_applies_live_and_the_last_good_one_stays(space, sandbox, publish):
    space.create(pod("tenant", container(vnpu(8, 10)), on=ASCEND_910B))
    space.started("tenant")
    publish(ISLANDS)
    eventually(lambda: inventory(sandbox)["server"] == "two-islands")
    assert inventory(sandbox)["templates"][0]["name"] == "vir02_1c_4g"
    eventually(lambda: labels(sandbox).get("example.com/chip") == "910B3")
    assert "accelerator-type" not in labels(sandbox)

    good = inventory(sandbox)
    publish(ISLANDS.replace("ai_cores = 2", 'ai_cores = "two"'))
    refusal = (
        f"ascend.toml of the ConfigMap kubexpu/{NAME} is not a valid hardware profile: line 12"
    )
    eventually(lambda: refusal in node_events(sandbox, ASCEND_910B))
    eventually(lambda: refusal in str(sandbox.call("GET", "/api/v1/namespaces/kubexpu/events")))
    os.kill(sandbox.pid_of(ASCEND_910B, "agent"), signal.SIGKILL)
    eventually(lambda: node_events(sandbox, ASCEND_910B).count(refusal) == 2)
    eventually(lambda: report(sandbox, ASCEND_910B)["withheld"] == ["Ascend910-0"])

    # Chips 1 to 3 are free too, but share their island with the slice.
    space.create(pod("four", container({ASCEND: 4}), on=ASCEND_910B))
    assert assignment(space.started("four"))["main"] == [f"Ascend910-{n}" for n in range(4, 8)]
    assert inventory(sandbox) == good
    assert space.get("tenant")["status"]["containerStatuses"][0]["restartCount"] == 0


@pytest.mark.slow
def test_a_new_resource_name_waits_for_the_pods_that_hold_the_old_one(space, sandbox, publish):
    space.create(pod("old", container({ASCEND: 1}), on=ASCEND_910B))
    space.started("old")
    publish(RENAMED)
    eventually(lambda: "ProfileWaiting" in node_events(sandbox, ASCEND_910B))
    assert inventory(sandbox)["resource"] == ASCEND
    space.delete("old")
    eventually(lambda: offered(sandbox, ASCEND_910B, "huawei.com/ascend-1980") == "8")
    eventually(lambda: offered(sandbox, ASCEND_910B, ASCEND) == "0")
    space.create(pod("new", container({"huawei.com/ascend-1980": 1}), on=ASCEND_910B))
    (chip,) = assignment(space.started("new"))["main"]
    assert space.shell("new", "echo /dev/davinci[0-9]*") == f"/dev/davinci{chip[-1]}\n"


def test_the_agent_may_read_the_config_maps_of_our_namespace_and_no_other(sandbox):
    token = (sandbox.layout.pki / "agent.token").read_text()
    listed = sandbox.call("GET", CONFIG_MAPS, token=token, fieldSelector=f"metadata.name={NAME}")
    assert listed["items"] == []
    for path in ("/api/v1/configmaps", "/api/v1/namespaces/default/configmaps"):
        with pytest.raises(Refused, match=r"kubexpu-agent.* cannot list"):
            sandbox.call("GET", path, token=token)
