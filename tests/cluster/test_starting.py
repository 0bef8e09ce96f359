"""Rank tables and framework variables, as a job's containers see them."""

import json
import os
import signal

import pytest
from launch.workloads import FRAMEWORK, GANG, workload

from cluster.harness import ASCEND, IDLE, assignment, container, eventually, pod
from cluster.nodes import ASCEND_910B, ASCEND_910C
from cluster.tables import DIRECTORY, completed, read

CONFIGURATION = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
STALE = '{"status": "completed", "server_count": "99"}'
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"app": "train"}},
            }
        ]
    }
}


def pair(main, outer=None, **spec):
    """The pods train-0 and train-1."""
    marks = {GANG: "all", **(outer or {})}
    return workload(
        "StatefulSet", marks, main=main, pod=spec, replicas=2, podManagementPolicy="Parallel"
    )


def on(node):
    return {"kubernetes.io/hostname": node}


def chips_in(server):
    return [device["device_id"] for device in server["device"]]


@pytest.mark.slow
def test_the_table_has_the_chips_that_containers_see_and_follows_a_replacement(space, sandbox):
    source = {"fieldRef": {"fieldPath": f"metadata.annotations['{ASCEND}']"}}
    main = container({ASCEND: 2}, IDLE, env=[{"name": "CHIPS", "valueFrom": source}])
    space.create(pair(main, affinity=APART))
    table = completed(space, "train-0")

    assert completed(space, "train-1") == table
    assert (table["version"], table["server_count"]) == ("1.0", "2")
    assert [d["rank_id"] for s in table["server_list"] for d in s["device"]] == list("0123")
    for rank, server in enumerate(table["server_list"]):
        item = space.get(name := f"train-{rank}")
        devices = space.shell(name, "echo /dev/davinci[0-9]*").replace("/dev/davinci", "").split()
        assert chips_in(server) == sorted(devices, key=int)
        assert server["server_id"] == server["host_ip"] == item["status"]["hostIP"]
        assert server["container_ip"] == item["status"]["podIP"]
        marks = item["metadata"]["annotations"]
        names = ",".join(f"Ascend910-{each}" for each in chips_in(server))
        assert space.shell(name, "echo $CHIPS").strip() == marks[ASCEND] == names
        assert marks["hccl/rankIndex"] == str(rank)
        addresses = [each["device_ip"] for each in json.loads(marks[CONFIGURATION])["devices"]]
        assert addresses == [each["device_ip"] for each in server["device"]]
    assert len({d["device_ip"] for s in table["server_list"] for d in s["device"]}) == 4

    def scale(replicas):
        path = f"/apis/apps/v1/namespaces/{space.name}/statefulsets/train"
        sandbox.call("PATCH", path, {"spec": {"replicas": replicas}})

    scale(1)
    eventually(lambda: read(space, "train-0") == {"status": "initializing"})
    eventually(lambda: len(space.pods()) == 1)
    scale(2)
    again = completed(space, "train-0")
    assert again["server_list"][0] == table["server_list"][0]
    assert again["server_list"][1]["container_ip"] == space.get("train-1")["status"]["podIP"]
    assert again["server_list"][1]["container_ip"] != table["server_list"][1]["container_ip"]
    assert completed(space, "train-1") == again

    space.clear()
    ours = "/api/v1/namespaces/kubexpu/configmaps"
    eventually(
        lambda: not sandbox.call("GET", ours, labelSelector="kubexpu.io/rank-table")["items"]
    )


def test_a_job_gets_the_table_where_it_mounts_it_and_nowhere_else(space, sandbox, tmp_path):
    own, locked, target = (tmp_path / name for name in ("own", "locked", "target"))
    for directory in (own, locked, target):
        directory.mkdir()
    (own / "hccl.json").write_text(STALE)
    (tmp_path / "link").symlink_to(target)
    rings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rings-config-train"}}
    space.create(rings | {"data": {"hccl.json": '{"status":"initializing"}', "note": "mine"}})

    def mounting(name, *mounts):
        command = f"cat {DIRECTORY}/hccl.json && {IDLE}"
        return container({ASCEND: 2}, command, name, volumeMounts=mounts)

    volumes = [
        {"name": "rings", "configMap": {"name": "rings-config-train"}},
        *(
            {"name": name, "hostPath": {"path": str(tmp_path / name)}}
            for name in ("own", "locked", "link")
        ),
    ]
    usual = {"mountPath": DIRECTORY}
    containers = [
        mounting("main", {"name": "own", **usual}, {"name": "rings", "mountPath": "/rings"}),
        mounting("locked", {"name": "locked", "readOnly": True, **usual}),
        container({}, IDLE, "link", volumeMounts=[{"name": "link", **usual}]),
    ]
    space.create(pair(None, containers=containers, volumes=volumes, nodeSelector=on(ASCEND_910C)))

    table = completed(space, "train-0", "/rings")
    assert table["version"] == "1.2"
    assert len({server["server_id"] for server in table["server_list"]}) == 2
    assert [len(each["server_list"]) for each in table["super_pod_list"]] == [2]
    assert len({d["super_device_id"] for s in table["server_list"] for d in s["device"]}) == 8
    stored = sandbox.call("GET", f"{space.path}/configmaps/rings-config-train")["data"]
    assert (json.loads(stored["hccl.json"]), stored["note"]) == (table, "mine")

    eventually(lambda: json.loads((own / "hccl.json").read_text()) == table)
    assert '"99"' not in space.logs("train-0", "main")
    assert json.loads(space.shell("train-0", f"cat {DIRECTORY}/hccl.json", "locked")) == table
    space.told("train-0", "a link or a file is on the way")
    assert not [*locked.iterdir(), *target.iterdir()]


@pytest.mark.slow
def test_annotations_name_the_chip_that_kubelet_gave_and_not_the_one_chosen(space, sandbox):
    space.create(pod("first", container({ASCEND: 1}, IDLE), on=ASCEND_910B))
    (taken,) = assignment(space.started("first"))["main"]
    item = space.create(pod("p", container({ASCEND: 1}, IDLE), schedulerName="nobody"))
    chosen = {"version": 1, "pod": item["metadata"]["uid"], "containers": {"main": [taken]}}
    marks = {"kubexpu.io/assignment": json.dumps(chosen), ASCEND: taken}
    binding = {"metadata": {"name": "p", "annotations": marks}, "target": {"name": ASCEND_910B}}
    sandbox.call("POST", f"{space.path}/pods/p/binding", binding)

    space.started("p")
    real = space.shell("p", "echo /dev/davinci[0-9]*").strip().removeprefix("/dev/davinci")
    eventually(lambda: CONFIGURATION in space.get("p")["metadata"]["annotations"])
    marks = space.get("p")["metadata"]["annotations"]
    assert marks[ASCEND] == f"Ascend910-{real}" != taken
    assert [each["device_id"] for each in json.loads(marks[CONFIGURATION])["devices"]] == [real]


@pytest.mark.slow
def test_variables_lead_to_rank_0_and_yield_to_the_users_own(space):
    own = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "own"}}
    space.create(own | {"data": {"LOCAL_RANK": "mine"}})
    names = "$(RANK) $(MASTER_ADDR) $MASTER_PORT $PET_MASTER_PORT $WORLD_SIZE $LOCAL_RANK"
    main = container(
        {},
        f"echo {names} && {IDLE}",
        env=[{"name": "MASTER_PORT", "value": "29500"}],
        envFrom=[{"configMapRef": {"name": "own"}}],
    )
    space.create(pair(main, {FRAMEWORK: "pytorch"}, affinity=APART))
    address = space.started("train-0")["status"]["podIP"]
    for rank in (0, 1):
        space.started(name := f"train-{rank}")
        printed = eventually(lambda name=name: space.logs(name).split())
        assert printed == [str(rank), address, "29500", "29500", "2", "mine"]

    # Nothing listens there, so the refusal is the leader's own answer, from another node.
    knock = "(: </dev/tcp/$MASTER_ADDR/$MASTER_PORT) 2>&1 || true"
    assert "Connection refused" in space.shell("train-1", knock)


@pytest.mark.slow
def test_the_table_outlives_the_agent_and_the_scheduler(space, sandbox):
    space.create(pair(container({ASCEND: 2}, IDLE), nodeSelector=on(ASCEND_910B)))
    table = completed(space, "train-0")
    watch = f"while sleep 0.05; do grep initializing {DIRECTORY}/hccl.json; done"
    space.shell("train-0", f"({watch}) >/tmp/flickers 2>&1 &")
    for leaf, word in ((ASCEND_910B, "agent"), ("hub", "scheduler")):
        os.kill(sandbox.pid_of(leaf, word), signal.SIGKILL)

    space.create(
        pod("after", container({ASCEND: 1}, IDLE), on=ASCEND_910B, schedulerName="kubexpu")
    )
    space.started("after")
    assert read(space, "train-0") == table
    assert space.shell("train-0", "cat /tmp/flickers") == ""

    space.delete("train-1")
    eventually(lambda: completed(space, "train-0") != table)


@pytest.mark.slow
def test_a_restarted_gang_starts_from_a_new_table_and_a_new_leader(space):
    mount = {"name": "ranktable", "mountPath": DIRECTORY}
    wait = f"true && until grep completed {DIRECTORY}/hccl.json; do sleep 0.2; done"
    main = container({ASCEND: 2}, IDLE, volumeMounts=[mount | {"readOnly": True}])
    spec = {
        "initContainers": [container({}, wait, "wait", volumeMounts=[mount])],
        "volumes": [{"name": "ranktable", "emptyDir": {}}],
        "nodeSelector": on(ASCEND_910B),
    }
    space.create(pair(main, {FRAMEWORK: "mindspore"}, **spec))

    def started_from():
        addresses = [space.started(f"train-{rank}")["status"]["podIP"] for rank in (0, 1)]
        for name, role in (("train-0", "MS_SCHED"), ("train-1", "MS_WORKER")):
            table = json.loads(space.logs(name, "wait"))
            assert [server["container_ip"] for server in table["server_list"]] == addresses
            assert read(space, name) == table
            variables = space.shell(name, "echo $MS_ROLE $MS_SCHED_HOST $MS_WORKER_NUM")
            assert variables.split() == [role, addresses[0], "4"]
        return addresses

    before, old = started_from(), {each["metadata"]["uid"] for each in space.pods()}
    space.sandbox.call("DELETE", f"{space.path}/pods")
    eventually(lambda: len({each["metadata"]["uid"] for each in space.pods()} - old) == 2)
    assert set(started_from()).isdisjoint(before)
