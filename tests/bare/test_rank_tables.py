"""The scheduler's side of a very large job. The test writes what agents and kubelets would."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster.harness import ASCEND, eventually
from launch.gangs import server

from benchmarks._objects import node, pod
from kubexpu.kube.rank_tables import CONFIG_MAP_BYTES, read_table

MEMBERS = 1024


@pytest.mark.slow
def test_a_gang_of_1024_pods_gets_a_table_larger_than_a_config_map(bare, api, space):
    def for_all(step, items):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(step, items))

    def tables():
        path = "/api/v1/namespaces/kubexpu/configmaps"
        return api.call("GET", path, labelSelector="kubexpu.io/rank-table")["items"]

    def start(item):
        name, number = item["metadata"]["name"], int(item["spec"]["nodeName"][1:])
        given = json.loads(item["metadata"]["annotations"]["kubexpu.io/assignment"]) | {
            "given": True
        }
        address = f"{number // 256}.{number % 256}"
        change = {
            "metadata": {"annotations": {"kubexpu.io/assignment": json.dumps(given)}},
            "status": {"hostIP": f"192.0.{address}", "podIP": f"198.18.{address}"},
        }
        space.patch(f"{name}/status", change)

    marks = {"kubexpu.io/gang": str(MEMBERS), "kubexpu.io/gang-name": "big"}
    rings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rings-config-big"}}
    space.create(rings | {"data": {"hccl.json": '{"status": "completed"}'}})
    nodes = (node(f"n{n}", server(n, 16, super_pod=n // 32)) for n in range(MEMBERS))
    for_all(lambda item: api.call("POST", "/api/v1/nodes", item), nodes)
    for_all(
        space.create, (pod(f"big-{n}", {ASCEND: 16}, annotations=marks) for n in range(MEMBERS))
    )
    scheduler = bare.start_kubexpu()
    eventually(lambda: space.get(f"big-{MEMBERS - 1}")["spec"].get("nodeName"))
    eventually(lambda: all(each["spec"].get("nodeName") for each in space.pods()))

    *most, last = space.pods()
    for_all(start, most)
    assert not tables()
    start(last)
    (stored,) = eventually(tables)
    text = bytes(read_table(stored).hccl)
    table = json.loads(text)
    assert len(text) > CONFIG_MAP_BYTES
    assert (table["status"], table["server_count"]) == ("completed", "1024")
    ranks = [int(device["rank_id"]) for each in table["server_list"] for device in each["device"]]
    assert ranks == list(range(16 * MEMBERS))
    eventually(lambda: "more than a ConfigMap holds" in space.events("rings-config-big"))
    own = api.call("GET", f"{space.path}/configmaps/rings-config-big")
    assert json.loads(own["data"]["hccl.json"]) == {"status": "initializing"}

    scheduler.terminate()
    scheduler.wait()
    api.call("DELETE", f"{space.path}/pods", gracePeriodSeconds=0)
    assert tables()
    bare.start_kubexpu()
    eventually(lambda: not tables())


def test_a_config_map_is_written_only_if_it_asks_and_its_gang_is_ours(bare, api, space):
    completed = {"hccl.json": '{"status": "completed"}'}
    api.call("POST", "/api/v1/nodes", node("n0", server(0)))
    jobs = {
        "volcanos": (completed, {"nodeName": "n0"}),
        "unrelated": ({"password": "kept"}, {}),
        "ours": (completed, {}),
    }
    for name, (data, placed) in jobs.items():
        rings = {"metadata": {"name": f"rings-config-{name}"}, "data": data}
        api.call("POST", f"{space.path}/configmaps", rings)
        marks = {"kubexpu.io/gang": "1", "kubexpu.io/gang-name": name}
        space.create(pod(name, {ASCEND: 1}, annotations=marks, **placed))
    bare.start_kubexpu()

    def data_of(name):
        return api.call("GET", f"{space.path}/configmaps/rings-config-{name}")["data"]

    eventually(lambda: "initializing" in data_of("ours")["hccl.json"])
    eventually(lambda: "it needs the key hccl.json" in space.events("rings-config-unrelated"))
    assert (data_of("volcanos"), data_of("unrelated")) == (completed, {"password": "kept"})
