"""Claims that wait for their first pod, with our scheduler and the real PV controller."""

import asyncio

import pytest
from cluster.harness import eventually

from bare.worlds.dice import HOST
from bare.worlds.stage import staged
from bare.worlds.storage import DRIVER, pinned, storage_class, thing
from benchmarks._objects import GPU, node, pod
from kubexpu.errors import KubexpuError
from kubexpu.kube.api import connect
from kubexpu.kube.storage import NO_PROVISIONER, SELECTED_NODE
from kubexpu.placement.cluster import Cluster
from kubexpu.scheduler import volumes

ONCE = {"accessModes": ["ReadWriteOnce"]}


@pytest.fixture
def stage(bare, api):
    classes = storage_class("local", NO_PROVISIONER), storage_class("made", DRIVER)
    with staged(api, node("a"), node("b"), *classes) as stage:
        yield stage


def volume(name, host, kind="local", **spec):
    spec |= {"storageClassName": kind, "capacity": {"storage": "1Gi"}, **ONCE}
    spec |= {"local": {"path": "/none"}, "nodeAffinity": pinned(**{HOST: host})}
    return thing("PersistentVolume", name, spec=spec)


def claim(space, name, kind="local"):
    spec = {"storageClassName": kind, "resources": {"requests": {"storage": "1Gi"}}, **ONCE}
    return thing("PersistentVolumeClaim", name, metadata={"namespace": space.name}, spec=spec)


def user(space, name):
    item = pod(
        name, {GPU: 1}, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": name}}]
    )
    item["metadata"]["namespace"] = space.name
    return item


def nodes_of(space):
    return {item["metadata"]["name"]: item["spec"].get("nodeName") for item in space.pods()}


def test_a_burst_takes_each_volume_once_and_the_rest_wait_for_more(bare, stage, space):
    hosts = {f"{host}{number}": host for host in "ab" for number in range(3)}
    claims = {name: claim(space, name) for name in map("p{}".format, range(7))}
    stage.add(*map(volume, hosts, hosts.values()), *claims.values())
    stage.add(*(user(space, name) for name in claims))
    bare.start_controllers("persistentvolume-binder-controller")
    bare.start_kubexpu()

    eventually(lambda: list(nodes_of(space).values()).count(None) == 1)
    (last,) = (name for name, host in nodes_of(space).items() if host is None)
    space.told(last, f"has no free volume for the claim {last} (1 GiB of class local)")
    stage.add(volume("late", "b"))
    eventually(lambda: all(nodes_of(space).values()))

    taken = {name: stage.get(item)["spec"]["volumeName"] for name, item in claims.items()}
    assert {name: (hosts | {"late": "b"})[taken[name]] for name in claims} == nodes_of(space)
    assert len(set(taken.values())) == len(claims)
    assert not any("went to" in space.events(name) for name in claims)


@pytest.mark.slow
def test_a_pod_waits_for_its_provisioner_and_starts_over_if_that_gives_up(bare, api, stage, space):
    """The test plays the provisioner, which is no part of Kubernetes."""
    stage.add(data := claim(space, "data", "made"), user(space, "data"))
    bare.start_controllers("persistentvolume-binder-controller")
    bare.start_kubexpu()

    def selected():
        return stage.get(data)["metadata"].get("annotations", {}).get(SELECTED_NODE)

    first = eventually(selected)
    api.call("PATCH", f"/api/v1/nodes/{first}", {"spec": {"unschedulable": True}})
    path = f"{space.path}/persistentvolumeclaims/data"
    api.call("PATCH", path, {"metadata": {"annotations": {SELECTED_NODE: None}}})
    space.told("data", f"the provisioner gave up on the claim {space.name}/data for {first}")

    second = eventually(selected)
    assert (second != first, nodes_of(space)) == (True, {"data": None})
    reference = {key: stage.get(data)["metadata"][key] for key in ("namespace", "name", "uid")}
    stage.add(volume("made", second, "made", claimRef=reference))
    eventually(lambda: nodes_of(space) == {"data": second})


@pytest.mark.parametrize(
    ("rival", "words"),
    [(None, "is still not bound, after 0.1 s"), ("rival", "the volume v went to x/rival")],
)
def test_binding_fails_with_its_cause(bare, api, stage, space, monkeypatch, rival, words):
    """With no controller to finish the job, or with a rival that the scheduler has not seen yet."""
    monkeypatch.setattr(volumes, "BIND_SECONDS", 0.1)
    free = volume("v", "a") | {"status": {"phase": "Available"}}
    stage.add(free, claim(space, "data"), user(space, "data"))
    (nodes, (waiting,), others), cluster = stage.read(), Cluster()
    for each in nodes:
        cluster.set_node(each)
    for each in others:
        cluster.set_object(each)
    cluster.book(waiting, "a")
    if rival:
        change = {"spec": {"claimRef": {"namespace": "x", "name": rival}}}
        api.call("PATCH", "/api/v1/persistentvolumes/v", change)

    async def bind():
        async with connect(bare.layout.kubeconfig) as client:
            await volumes.bind_volumes(client, cluster, waiting, "a")

    with pytest.raises(KubexpuError, match=words):
        asyncio.run(bind())
    assert stage.get(free)["spec"]["claimRef"]["name"] == (rival or "data")
