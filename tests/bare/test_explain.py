import asyncio
import json

import pytest
from cluster.harness import eventually

from bare.worlds.stage import staged
from bare.worlds.world import World
from benchmarks._objects import CARD_MIB, GPU, gpu_slice, gpus, node, pod
from kubexpu.kube.api import connect
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.kube.pods import PODS, read_pod
from kubexpu.kube.snapshot import take_snapshot
from kubexpu.kube.sources import SOURCES

GIB = 1024
SECRET = "hunter2"


def explain(api, *arguments):
    result = api.command("explain", f"--kubeconfig={api.layout.kubeconfig}", *arguments)
    assert "Traceback" not in result.stderr
    return result


def test_explain_gives_the_events_reason_and_a_snapshot_replays_it(bare, api, space, tmp_path):
    api.call("POST", "/api/v1/nodes", node("node-3", gpus("node-3", 1)))
    big = pod("big", gpu_slice(24 * GIB), annotations={"example.com/token": SECRET})
    big["spec"]["containers"][0] |= {
        "env": [{"name": "PASSWORD", "value": SECRET}],
        "args": [f"--password={SECRET}"],
    }
    big["spec"]["volumes"] = [{"name": "key", "secret": {"secretName": SECRET}}]
    space.create(pod("a-tenant", gpu_slice(CARD_MIB - 18 * GIB)), big)
    bare.start_kubexpu()
    condition, *_ = space.told("big", "FailedScheduling")["status"]["conditions"]

    live = explain(api, "big", "--json", f"--save={tmp_path}/saved")
    offline = api.command("explain", "big", "--json", f"--snapshot={tmp_path}/saved")

    answer = json.loads(live.stdout)
    assert (live.returncode, answer["verdict"], answer["notes"]) == (1, "later", [])
    assert answer["summary"] == condition["message"]
    assert answer["change"] == "It would fit node-3 with 18 GiB on chip 0"
    assert offline.stdout == live.stdout
    assert SECRET not in (tmp_path / "saved").read_text()


@pytest.mark.slow
def test_explain_goes_by_the_schedulers_own_settings(bare, api, space):
    space.create(pod("named", {GPU: 1}, schedulerName="other"))
    assert "which kubexpu does not serve" in explain(api, "named").stdout

    bare.start_kubexpu("--also-serve=other")

    eventually(lambda: "cluster has no nodes" in explain(api, "named").stdout)


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 6))]
)
def test_a_snapshot_holds_all_that_placement_reads(bare, api, seed):
    async def take():
        async with connect(api.layout.kubeconfig) as client:
            return await take_snapshot(client, ("kubexpu", "none"), lambda _: None)

    world = World(seed, storage=True)
    probes = [world.probe(f"probe-{number}") for number in range(60)]
    readers = {NODES: read_node, PODS: read_pod} | {each.path: each.read for each in SOURCES}
    with staged(api, *world.everything(), *probes):
        for path, items in asyncio.run(take()).objects.items():
            whole = api.call("GET", path)["items"]
            assert list(map(readers[path], items)) == list(map(readers[path], whole)), path
