"""The scheduler's side of a very large job. The test writes what agents and kubelets would."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from cluster.harness import ASCEND, eventually
from launch.gangs import server
from launch.workloads import GANG, workload
from msgspec.structs import replace

from bare.gangs import bound, delete_groups, group, hears
from benchmarks._objects import node, pod
from kubexpu.kube.gangs import VOLCANO_API, VOLCANO_GROUP
from kubexpu.kube.rank_tables import CONFIG_MAP_BYTES, read_table

MEMBERS = 1024


def tables(api):
    path = "/api/v1/namespaces/kubexpu/configmaps"
    return api.call("GET", path, labelSelector="kubexpu.io/rank-table")["items"]


def start(space, item):
    name, number = item["metadata"]["name"], int(item["spec"]["nodeName"][1:])
    given = json.loads(item["metadata"]["annotations"]["kubexpu.io/assignment"]) | {"given": True}
    address = f"{number // 256}.{number % 256}"
    change = {
        "metadata": {"annotations": {"kubexpu.io/assignment": json.dumps(given)}},
        "status": {"hostIP": f"192.0.{address}", "podIP": f"198.18.{address}"},
    }
    space.patch(f"{name}/status", change)


@pytest.mark.slow
def test_a_gang_of_1024_pods_gets_a_table_larger_than_a_config_map(bare, api, space):
    def for_all(step, items):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(step, items))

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
    for_all(partial(start, space), most)
    assert not tables(api)
    start(space, last)
    (stored,) = eventually(lambda: tables(api))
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
    assert tables(api)
    bare.start_kubexpu()
    eventually(lambda: not tables(api))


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


def start_all(space, count):
    eventually(lambda: len(bound(space)) == count)
    for item in space.pods():
        start(space, item)


def test_a_gang_gets_a_smaller_table_if_it_is_scaled_down_and_not_if_short(bare, api, space):
    def sizes():
        found = (each for each in tables(api) if f"/{space.name}/" in each["data"]["gang"])
        return {each["data"]["gang"].split("/")[2]: len(read_table(each).members) for each in found}

    api.call("POST", "/api/v1/nodes", node("n0", server(0, 16)))
    for name in ("plain", "short"):
        owner = space.create(workload("StatefulSet", name=name, replicas=3))
        reference = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name}
        reference |= {"uid": owner["metadata"]["uid"], "controller": True}
        for index in range(3):
            item = pod(f"{name}-{index}", {ASCEND: 1}, annotations={GANG: "3"})
            item["metadata"]["ownerReferences"] = [reference]
            space.create(item)
    space.create(group("g", 3))
    space.create(*(pod(f"g-{n}", {ASCEND: 1}, annotations={VOLCANO_GROUP: "g"}) for n in range(3)))
    bare.start_kubexpu("--keep-place=0")
    start_all(space, 9)
    eventually(lambda: sizes() == {"plain": 3, "short": 3, "g": 3})

    sets = f"/apis/apps/v1/namespaces/{space.name}/statefulsets"
    api.call("PATCH", f"{sets}/plain", {"spec": {"replicas": 2}})
    path = f"/apis/{VOLCANO_API}/namespaces/{space.name}/podgroups/g"
    api.call("PATCH", path, {"spec": {"minMember": 2}})
    for name in ("short-2", "plain-2", "g-2"):
        space.delete(name, gracePeriodSeconds=0)
    eventually(lambda: sizes() == {"plain": 2, "g": 2})
    api.call("DELETE", sets)
    delete_groups(space)


@pytest.mark.slow
def test_members_are_told_of_a_table_past_the_limit(bare, api, space):
    """Addresses that do not compress stand in for thousands of members."""
    noise, marks = random.Random(0), {GANG: "12", "kubexpu.io/gang-name": "huge"}
    for number in range(12):
        inventory = server(number, 16)
        chips = (replace(chip, address=noise.randbytes(6000).hex()) for chip in inventory.chips)
        api.call(
            "POST", "/api/v1/nodes", node(f"n{number}", replace(inventory, chips=tuple(chips)))
        )
        space.create(pod(f"huge-{number}", {ASCEND: 16}, annotations=marks))
    bare.start_kubexpu()
    start_all(space, 12)
    hears(space, "huge-11", f"FailedLaunch: the gang {space.name}/huge lacks what it starts from")
    assert "1048576 bytes" in space.events("huge-11")
