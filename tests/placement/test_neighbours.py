"""Affinity, spread and preferences, read from specs as users write them."""

import pytest
from builders import node
from placement.specs import HOST, cluster_of, fitting, reason, spec_pod

from kubexpu.kube.affinity import PREFERRED, REQUIRED
from kubexpu.model.cluster import Namespace
from kubexpu.model.selectors import Taint
from kubexpu.placement.nodes import Placer

WEB, DB = {"app": "web"}, {"app": "db"}
RED_TEAM = {"matchLabels": {"team": "red"}}
NOT_RED = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["red"]}]}


def zoned(*running):
    """Nodes a1 and a2 in zone a, b1 in b, and one with no zone."""
    zones = {"a1": {"zone": "a"}, "a2": {"zone": "a"}, "b1": {"zone": "b"}, "nowhere": {}}
    nodes = [node(name, labels={HOST: name, **labels}) for name, labels in zones.items()]
    namespaces = Namespace(name="default"), Namespace(name="other", labels={"team": "red"})
    return cluster_of(*nodes, *namespaces, *running)


def term(labels, key="zone", **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **more}


def near(*terms):
    return {"affinity": {"podAffinity": {REQUIRED: list(terms)}}}


def apart(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}


def wish(kind, weight, liked):
    return {"affinity": {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": liked}]}}}


def spread(key="zone", when="DoNotSchedule", **more):
    constraint = term(WEB, key, maxSkew=1, whenUnsatisfiable=when) | more
    return {"topologySpreadConstraints": [constraint]}


def on(name, labels=WEB, **more):
    return spec_pod(f"on-{name}", labels, nodeName=name, **more)


@pytest.mark.parametrize(
    ("spec", "running", "nodes"),
    [
        (near(term(DB)), [on("a1", DB)], "a1 a2"),
        (near(term(DB, HOST)), [on("a1", DB)], "a1"),
        (near(term(DB)), [], ""),
        (near(term(DB)), [on("a1", DB, namespace="other")], ""),
        (near(term(DB, namespaces=["other"])), [on("a1", DB, namespace="other")], "a1 a2"),
        (near(term(DB, namespaceSelector=RED_TEAM)), [on("b1", DB, namespace="other")], "b1"),
        (near(term(DB, namespaceSelector=RED_TEAM)), [on("b1", DB)], ""),
        (near(term(DB, namespaceSelector=NOT_RED)), [on("b1", DB, namespace="other")], ""),
        (near(term(DB, namespaceSelector={})), [on("b1", DB, namespace="other")], "b1"),
        (near(term(WEB)), [], "a1 a2 b1"),
        (near(term(WEB)), [on("b1")], "b1"),
        (near(term(WEB)), [on("nowhere")], "a1 a2 b1"),
        (near(term(DB), term({"tier": "x"})), [on("a1", DB), on("a2", {"tier": "x"})], ""),
        (apart(term(DB)), [on("a1", DB), on("nowhere", DB)], "b1 nowhere"),
        (apart({"topologyKey": "zone"}), [on("a1")], "a1 a2 b1 nowhere"),
        (apart(term({})), [on("a1", {})], "b1 nowhere"),
        ({}, [on("a1", DB, **apart(term(WEB)))], "b1 nowhere"),
        ({}, [on("a1", DB, namespace="other", **apart(term(WEB)))], "a1 a2 b1 nowhere"),
        (spread(), [on("a1")], "b1"),
        (spread(maxSkew=2), [on("a1")], "a1 a2 b1"),
        (spread(), [on("a1", deletionTimestamp="2026")], "a1 a2 b1"),
        (spread(), [on("a1", namespace="other")], "a1 a2 b1"),
        (spread(), [on("a1"), on("b1")], "a1 a2 b1"),
        (spread(minDomains=3), [on("a1"), on("b1")], ""),
        (spread(matchLabelKeys=["revision"]), [on("a1", WEB | {"revision": "1"})], "a1 a2 b1"),
        (spread() | {"nodeSelector": {"zone": "a"}}, [on("a1")], "a1 a2"),
        (spread(nodeAffinityPolicy="Ignore") | {"nodeSelector": {"zone": "a"}}, [on("a1")], ""),
    ],
)
def test_where_a_pod_may_run(spec, running, nodes):
    pod = spec_pod("new", WEB | {"revision": "2"}, **spec)
    assert fitting(zoned(*running), pod) == nodes


@pytest.mark.parametrize(("policy", "nodes"), [("Ignore", ""), ("Honor", "a1 a2")])
def test_a_tainted_zone_holds_up_the_others_unless_taints_are_honoured(policy, nodes):
    cluster = zoned(on("a1"))
    cluster.set_node(node("b1", labels={"zone": "b"}, taints=(Taint("down", "NoSchedule"),)))
    assert fitting(cluster, spec_pod("new", WEB, **spread(nodeTaintsPolicy=policy))) == nodes


@pytest.mark.parametrize(
    ("spec", "running", "words"),
    [
        (
            near(term(DB)),
            [],
            "0/4 nodes fit now. It would fit a1 with no required pod affinity. "
            "a1 and 2 more: is in zone=a, where no pod matches the affinity for app=db",
        ),
        (near(term(WEB, "rack")), [], "a1 and 3 more: lacks the label rack, which the pod's"),
        (
            apart(term(DB, HOST)),
            [on(name, DB) for name in ("a1", "a2", "b1", "nowhere")],
            "0/4 nodes fit now. It would fit a1 with no anti-affinity for app=db. a1 and 3 more: "
            f"shares {HOST}=a1 with default/on-a1, against the pod's anti-affinity for app=db",
        ),
        (
            {"nodeSelector": {HOST: "a1"}},
            [on("a2", DB, **apart(term(WEB)))],
            "a1: shares zone=a with default/on-a2, whose anti-affinity bars this pod",
        ),
        (
            spread(nodeAffinityPolicy="Ignore") | {"nodeSelector": {HOST: "a1"}},
            [on("a1"), on("a2")],
            "a1: is in zone=a, which has 2 pods with app=web; the emptiest domain has 0, "
            "and maxSkew is 1",
        ),
        (spread(minDomains=3), [on("a1"), on("b1")], "It would fit a1 with maxSkew 2 over zone"),
        (spread(minDomains=3), [on("a1"), on("b1")], "there are 2 domains and minDomains is 3"),
        (spread("rack"), [], "lacks the label rack, over which the pod must spread"),
    ],
)
def test_what_a_waiting_pod_is_told(spec, running, words):
    assert words in reason(zoned(*running), spec_pod("new", WEB, **spec))


def likes_zone(zone, weight):
    rule = {"key": "zone", "operator": "In", "values": [zone]}
    return {"weight": weight, "preference": {"matchExpressions": [rule]}}


@pytest.mark.parametrize(
    ("spec", "running", "chosen"),
    [
        ({}, [on("b1", DB)], "a1"),
        (
            {"affinity": {"nodeAffinity": {PREFERRED: [likes_zone("a", 1), likes_zone("b", 2)]}}},
            [],
            "b1",
        ),
        (wish("podAffinity", 1, term(DB)), [on("b1", DB)], "b1"),
        (wish("podAntiAffinity", 1, term(DB, HOST)), [on("a1", DB)], "a2"),
        ({}, [on("b1", DB, **wish("podAffinity", 1, term(WEB)))], "b1"),
        ({}, [on("a1", DB, **wish("podAntiAffinity", 1, term(WEB)))], "b1"),
        ({}, [on("b1", DB, **near(term(WEB)))], "b1"),
        (spread(when="ScheduleAnyway"), [on("a2")], "b1"),
    ],
)
def test_preferences_choose_among_the_nodes_that_fit(spec, running, chosen):
    assert Placer(zoned(*running)).find(spec_pod("new", WEB, **spec)).node == chosen


def test_members_of_a_trial_see_each_other_and_leave_no_trace():
    placer = Placer(cluster := zoned())
    members = [spec_pod(f"m{number}", WEB, **apart(term(WEB))) for number in range(3)]
    with cluster.trial():
        for member in members:
            placer.book(member, placer.find(member))
        assert [cluster.pod(each.uid).node for each in members] == ["a1", "b1", "nowhere"]
        assert fitting(cluster, spec_pod("plain", WEB)) == "nowhere"
    assert fitting(cluster, members[0]) == "a1 a2 b1 nowhere"


def test_new_labels_on_a_namespace_or_a_node_count_at_once():
    cluster = zoned(on("a1", DB))
    pod = spec_pod("new", WEB, **near(term(DB, namespaceSelector=RED_TEAM)))
    assert fitting(cluster, pod) == ""
    cluster.set_object(Namespace(name="default", labels={"team": "red"}))
    assert fitting(cluster, pod) == "a1 a2"
    cluster.set_node(node("a1", labels={"zone": "b"}))
    assert fitting(cluster, pod) == "a1 b1"
    cluster.remove_node("a1")
    assert fitting(cluster, pod) == ""
