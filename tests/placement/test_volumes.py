import random

import pytest
from builders import node
from msgspec.structs import replace
from placement.specs import HOST, cluster_of, fitting, reason, spec_pod

from kubexpu.model.mounts import Handle
from kubexpu.model.selectors import Requirement
from kubexpu.model.storage import (
    Attachment,
    Capacity,
    Claim,
    CsiDriver,
    CsiNode,
    Grade,
    StorageClass,
    Volume,
)
from kubexpu.placement.nodes import Placer
from kubexpu.placement.view import View
from kubexpu.placement.volume_stock import VolumeStock

GIB = 1024**3
ZONE, DRIVER = "topology.kubernetes.io/zone", "disk.example.com"
LOCAL, MADE = Grade("local"), Grade("made")


def only(host):
    return ((Requirement(HOST, "In", (host,)),),)


MADE_CLASS = StorageClass(name="made", provisioner=DRIVER, driver=DRIVER, waits_for_pod=True)
TRACKED = CsiDriver(name=DRIVER, reports_capacity=True)


def two_nodes(*items):
    nodes = (node(name, labels={HOST: name, ZONE: f"zone-{name}"}) for name in "ab")
    return cluster_of(*nodes, StorageClass(name="local", waits_for_pod=True), MADE_CLASS, *items)


def claim(name="data", gib=1, grade=LOCAL, **more):
    return Claim(name=name, namespace="default", uid=name, size=gib * GIB, grade=grade, **more)


def disk(name, host, gib=1, **more):
    return Volume(name=name, grade=LOCAL, size=gib * GIB, reach=only(host), **more)


def bound(name="data", modes=(), **more):
    volume = Volume(name=f"pv-{name}", claim=f"default/{name}", handle=Handle(DRIVER, name), **more)
    return claim(name, volume=volume.name, bound=True, modes=frozenset(modes)), volume


def limit(count):
    return [CsiNode(name=name, limits={DRIVER: count}) for name in "ab"]


def room(host, gib):
    return Capacity(name=host, storage_class="made", size=gib * GIB, reach=only(host))


def mounting(*claims, name="new", **spec):
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
    return spec_pod(name, volumes=volumes, **spec)


@pytest.mark.parametrize(
    ("items", "nodes"),
    [
        (bound(), "a b"),
        (bound(reach=only("b")), "b"),
        (bound(labels={ZONE: "zone-a__zone-c"}), "a"),
        (bound(labels={"failure-domain.beta.kubernetes.io/zone": "zone-b"}), "b"),
        ([claim(gib=2), disk("small", "a"), disk("large", "b", 2)], "b"),
        (
            [claim(), disk("taken", "a", claim="default/other"), disk("new", "b", available=False)],
            "",
        ),
        ([claim(), disk("free", "a"), disk("kept", "b", claim="default/data")], "b"),
        ([claim(), disk("stale", "b", claim="default/data", claim_uid="earlier")], ""),
        ([claim(modes=frozenset({"ReadWriteMany"})), disk("single", "a")], ""),
        ([claim(grade=MADE)], "a b"),
        ([claim(grade=MADE, selected_node="b")], "b"),
        ([claim(selected_node="a"), disk("kept", "b", claim="default/data")], ""),
        ([claim(grade=MADE), replace(MADE_CLASS, reach=only("a"))], "a"),
        ([claim(gib=5, grade=MADE), TRACKED, room("a", 4), room("b", 5)], "b"),
        ([*bound(), *bound("x"), *limit(1), mounting("x", name="user", nodeName="a")], "b"),
        ([*bound(modes=["ReadWriteOncePod"]), mounting("data", name="u", nodeName="gone")], "a b"),
        ([*bound(), *limit(1), mounting("data", name="sharer", nodeName="a")], "a b"),
        (
            [
                *bound(),
                *bound("x"),
                *limit(1),
                Attachment(name="left", node="b", driver=DRIVER, volume="pv-x"),
            ],
            "a",
        ),
    ],
)
def test_where_a_claim_can_be_mounted(items, nodes):
    assert fitting(two_nodes(*items), mounting("data")) == nodes


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([], "a and 1 more: cannot mount the claim data, which does not exist"),
        ([claim(deleting=True)], "which is being deleted"),
        ([claim(grade=Grade("immediate"))], "which is not bound to a volume yet"),
        (bound()[:1], "which has lost its volume pv-data"),
        (
            bound(reach=only("c")),
            f"reach the volume pv-data of the claim data, which needs {HOST}=c",
        ),
        (bound(labels={ZONE: "c"}), f"which needs {ZONE}=c"),
        ([claim(gib=2)], "has no free volume for the claim data (2 GiB of class local)"),
        ([claim(grade=MADE, selected_node="c")], "is not c, for which the claim data is being"),
        (
            [claim(grade=MADE), replace(MADE_CLASS, reach=())],
            "outside the class's allowedTopologies",
        ),
        ([claim(gib=5, grade=MADE), TRACKED, room("b", 4)], "b and 1 more: has no free volume"),
        ([claim(gib=5, grade=MADE), TRACKED, room("b", 4)], "and room to provision only 4 GiB"),
        (
            [*bound(), *limit(0)],
            f"0/2 nodes fit even when empty. a and 1 more: has 0 of at most 0 volumes of {DRIVER} "
            "attached, and the pod needs 1 more",
        ),
        (
            [*bound(modes=["ReadWriteOncePod"]), mounting("data", name="user", nodeName="b")],
            "0/2 nodes fit now. a and 1 more: cannot mount the ReadWriteOncePod claim data "
            "while default/user has it",
        ),
    ],
)
def test_what_a_waiting_pod_is_told(items, words):
    assert words in reason(two_nodes(*items), mounting("data"))


def test_an_ephemeral_volume_waits_for_its_own_claim():
    pod = spec_pod("new", volumes=[{"name": "scratch", "ephemeral": {}}])
    assert "new-scratch, which has yet to be made" in reason(two_nodes(), pod)
    assert "was not made for this pod" in reason(two_nodes(claim("new-scratch", grade=MADE)), pod)
    assert fitting(two_nodes(claim("new-scratch", grade=MADE, owner="new")), pod) == "a b"


@pytest.mark.parametrize(("read_only", "nodes"), [(True, "a b"), (False, "b")])
def test_only_readers_share_an_inline_disk(read_only, nodes):
    def using(name, read_only, **spec):
        volume = {"name": "v", "iscsi": {"iqn": "iqn.x", "readOnly": read_only}}
        return spec_pod(name, volumes=[volume], **spec)

    cluster = two_nodes(using("reader", True, nodeName="a"))
    assert fitting(cluster, using("new", read_only)) == nodes
    pinned = using("new", False, nodeSelector={HOST: "a"})
    assert "a: has the iSCSI disk iqn.x in use by default/reader" in reason(cluster, pinned)


@pytest.mark.parametrize(
    ("sizes", "nodes"), [((1, 1), "a b"), ((1, 2), "a"), ((2, 2), ""), ((1, 1, 1), "")]
)
def test_a_pods_claims_need_a_volume_each(sizes, nodes):
    claims = [claim(f"c{number}", gib) for number, gib in enumerate(sizes)]
    disks = disk("a1", "a"), disk("a2", "a", 2), disk("b1", "b"), disk("b2", "b")
    assert fitting(two_nodes(*claims, *disks), mounting(*(each.name for each in claims))) == nodes


def test_a_volume_is_promised_once_from_the_decision_until_the_api_server_shows_it():
    cluster = two_nodes(claim("one"), claim("two"), volume := disk("only", "a"))
    placer, first, second = Placer(cluster), mounting("one", name="first"), mounting("two")
    with cluster.trial():
        placer.book(first, placer.find(first))
        assert fitting(cluster, second) == ""
    assert fitting(cluster, second) == "a"

    placer.book(first, placer.find(first))
    with cluster.index(VolumeStock).binding(first) as choices:
        assert [choice.volume for choice in choices] == ["only"]
        cluster.set_object(replace(volume, labels={"edited": "meanwhile"}))
        cluster.release(first.uid)
        assert fitting(cluster, second) == ""
        cluster.set_object(replace(volume, claim="default/one", claim_uid="one"))
    assert (fitting(cluster, first), fitting(cluster, second)) == ("a", "")


@pytest.mark.parametrize("grade", [LOCAL, MADE])
def test_pods_that_share_a_waiting_claim_follow_the_first(grade):
    cluster = two_nodes(claim(grade=grade), disk("on-a", "a"), disk("on-b", "b"))
    cluster.book(mounting("data", name="first"), "b")
    assert fitting(cluster, mounting("data")) == "b"
    cluster.release("first")
    assert fitting(cluster, mounting("data")) == "a b"


def test_a_pod_that_came_with_its_node_is_promised_nothing():
    cluster = two_nodes(claim(), claim("x"), disk("v", "a"), mounting("x", name="p", nodeName="a"))
    assert fitting(cluster, mounting("data")) == "a"


def test_attach_limits_follow_the_objects_that_they_were_counted_from():
    attachment = Attachment(name="left", node="a", driver=DRIVER, volume="pv-x")
    cluster, pod = two_nodes(*bound(), *limit(1), attachment), mounting("data")
    assert fitting(cluster, pod) == "a b"
    cluster.set_object(bound("x")[1])
    assert fitting(cluster, pod) == "b"
    cluster.set_object(CsiNode(name="b", limits={DRIVER: 0}))
    assert fitting(cluster, pod) == ""
    cluster.remove_object(attachment)
    assert fitting(cluster, pod) == "a"


@pytest.mark.parametrize("seed", range(40))
def test_counting_volumes_agrees_with_choosing_them_one_by_one(seed):
    dice = random.Random(seed)
    modes = [frozenset(), frozenset(), frozenset({"ReadWriteMany"})]
    hosts = [f"n{number}" for number in range(12)]
    cluster = cluster_of(
        MADE_CLASS,
        TRACKED,
        *(node(host, labels={HOST: host}) for host in hosts),
        *(room(host, dice.randint(0, 3)) for host in hosts),
        *(
            replace(disk(f"v{n}", dice.choice(hosts), dice.randint(1, 6)), grade=MADE, modes=mode)
            for n, mode in enumerate(dice.choices(modes, k=50))
        ),
    )
    stock, view = cluster.index(VolumeStock), View(cluster)
    claims = [claim(f"c{n}", dice.randint(1, 5), MADE, modes=dice.choice(modes)) for n in range(3)]
    chosen = [list(stock.choose(claims, load.node)) for load in view]
    assert list(stock.serves(claims, view)) == [set(claims).isdisjoint(each) for each in chosen]
