"""The real kube-scheduler and our placement get the same random clusters and pods."""

import copy
import json
import re
import sys
import uuid
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from cluster.harness import eventually

from bare.worlds.stage import staged
from bare.worlds.world import World
from kubexpu.model.cluster import Node, Pod
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.nodes import Placer, cards_of
from kubexpu.placement.preferences import liking
from kubexpu.placement.view import View

PROBES = 400
WISHFUL_PODS = 60
EXTENDER_PORT = 9911
SOFT_PLUGINS = {"TaintToleration", "NodeAffinity", "InterPodAffinity", "PodTopologySpread"}

RULES = {
    "node selector": "didn't match Pod's node affinity/selector",
    "node affinity": "didn't match Pod's node affinity/selector",
    "taints": "untolerated taint",
    "resources": "Insufficient",
    "host ports": "didn't have free ports",
    "pod affinity": "didn't match pod affinity rules",
    "pod anti-affinity": "didn't match pod anti-affinity rules",
    "other pods' anti-affinity": "didn't satisfy existing pods anti-affinity rules",
    "topology spread": "didn't match pod topology spread constraints",
    "volume node affinity": "didn't match PersistentVolume's node affinity",
    "volume zone": "had no available volume zone",
    "volume binding": "didn't find available persistent volumes to bind",
    "attach limit": "exceed max volume count",
    "ReadWriteOncePod": "ReadWriteOncePod",
    "disk conflict": "had no available disk",
}
"""Ours, and kube-scheduler's words for the same."""
OTHER_REASONS = (
    "were unschedulable",
    "Too many pods",
    "missing required label",
    "did not have enough free storage",
    "unbound immediate PersistentVolumeClaims",
)


def seeds(count):
    return [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, count))]


def start_stock(bare, flags=None, **more):
    """Only now, so that it has seen every object before it judges a pod."""
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(bare.layout.pki / "kube-scheduler.conf"), "qps": -1},
        "percentageOfNodesToScore": 100,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        **more,
    }
    (file := bare.layout.directory / "kube-scheduler.json").write_text(json.dumps(config))
    return bare.start_stock_scheduler({"config": file, **(flags or {})})


def verdict(item):
    """Why the pod is not scheduled, if a scheduler has said so."""
    conditions = item["status"].get("conditions", ())
    return next(
        (each.get("message") for each in conditions if each["type"] == "PodScheduled"), None
    )


def all_judged(stage, prefix):
    def judged():
        items = stage.pods(prefix)
        return all("nodeName" in item["spec"] or verdict(item) for item in items) and items

    return eventually(judged)


def stock_verdicts(bare, stage):
    log = f"extender-{uuid.uuid4()}"
    bare.start(log, [sys.executable, Path(__file__).with_name("extender.py"), str(EXTENDER_PORT)])
    eventually(lambda: "listening" in (bare.layout.logs / f"{log}.log").read_text())
    url = f"http://127.0.0.1:{EXTENDER_PORT}"
    start_stock(bare, extenders=[{"urlPrefix": url, "filterVerb": "f", "nodeCacheCapable": True}])
    verdicts = {item["metadata"]["name"]: verdict(item) for item in all_judged(stage, "probe")}
    bare.stop_all()
    return verdicts


def feasible(message):
    return set(re.findall(r"passed:(\w+)", message))


def learn(dice, nodes, pods, others):
    """In any order, with decisions and undone trials in between, so that no cache is fresh."""
    placer = Placer(cluster := Cluster())
    waiting, running = [pod for pod in pods if not pod.node], [pod for pod in pods if pod.node]
    news = [*nodes, *running, *others]
    for item in dice.sample(news, len(news)):
        if isinstance(item, Node):
            cluster.set_node(item)
        elif isinstance(item, Pod):
            cluster.book(item, item.node)
        else:
            cluster.set_object(item)
        with cluster.trial():
            cluster.release(dice.choice(running).uid)
            for pod in dice.sample(waiting, 2):
                if placement := placer.find(pod):
                    placer.book(pod, placement)
    return placer


def our_nodes(placer, pod):
    rows = np.arange(len(placer.cluster.loads))
    return {found.node for row in rows if (found := placer.find(pod, among=rows == row))}


def tally_rules(placer, pod, refused, admitted):
    """A refusal counts only if the rule was alone in it, since only then was it put to the test."""
    rules = placer.rules(pod, cards_of(pod))
    passed = np.array([rule.passes(View(placer.cluster)) for rule in rules])
    for rule, own in zip(rules, passed, strict=True):
        refused[rule.name] += int((~own & ((~passed).sum(axis=0) == 1)).sum())
        admitted[rule.name] += int(passed.all(axis=0).sum())


def check_live(bare, stage, probes, verdicts):
    """Our running scheduler. It gets one pod at a time, so that each meets the same cluster."""
    bare.start_kubexpu()
    for probe in probes:
        item, allowed = copy.deepcopy(probe), feasible(verdicts[probe["metadata"]["name"]])
        item["metadata"]["name"] = f"live-{item['metadata']['name']}"
        item["spec"]["schedulerName"] = "kubexpu"
        stage.add(item)

        def outcome(item=item):
            found = stage.get(item)
            return found["spec"].get("nodeName") or verdict(found)

        result = eventually(outcome)
        assert result in allowed if allowed else result.startswith("0/12 nodes fit"), item
        stage.remove(item)


def pick_live(placer, pods, verdicts):
    """Those with the most rules, of the pods that fit and of those that do not. No controller is
    here to bind a claim, or to make one."""
    rules = {pod.name: {rule.name for rule in placer.rules(pod, cards_of(pod))} for pod in pods}
    names = [
        pod.name
        for pod in sorted(pods, key=lambda pod: (-len(rules[pod.name]), pod.name))
        if "volume binding" not in rules[pod.name] and not (pod.mounts and pod.mounts.ephemeral)
    ]
    fitting = [name for name in names if feasible(verdicts[name])]
    return fitting[:8] + [name for name in names if name not in fitting][:4]


@pytest.mark.parametrize("seed", seeds(20))
def test_both_find_the_same_nodes_for_every_pod(bare, api, seed):
    world = World(seed, storage=True)
    probes = {name: world.probe(name) for name in map("probe-{}".format, range(PROBES))}
    refused, admitted = Counter(), Counter()
    with staged(api, *world.everything(), *probes.values()) as stage:
        verdicts = stock_verdicts(bare, stage)
        nodes, pods, others = stage.read()
        placer = learn(world.dice, nodes, pods, others)
        pods = [pod for pod in pods if pod.name in probes]
        assert len(pods) == PROBES
        for pod in pods:
            ours, said = our_nodes(placer, pod), verdicts[pod.name]
            assert ours == feasible(said), f"{said} {json.dumps(probes[pod.name])}"
            assert ours or placer.place(pod).reason.startswith("0/12 nodes fit")
            tally_rules(placer, pod, refused, admitted)
        check_live(bare, stage, map(probes.get, pick_live(placer, pods, verdicts)), verdicts)

    if seed == 0:  # Another seed may by chance lack a taint, say.
        said = "\n".join(verdicts.values())
        assert [name for name in RULES if not (refused[name] and admitted[name])] == []
        assert refused["volume claim"]
        assert [words for words in (*RULES.values(), *OTHER_REASONS) if words not in said] == []


def stock_scores(log):
    """By pod, in the order in which it took them: each plugin's weighted score of each node."""
    scores = {}
    for line in log.splitlines():
        fields = dict(re.findall(r'(\w+)="?([^"\s]+)', line))
        if '"Attempting to schedule pod"' in line:
            scores[fields["pod"]] = defaultdict(dict)
        elif '"Plugin scored node for pod"' in line and fields["plugin"] in SOFT_PLUGINS:
            scores[fields["pod"]][fields["plugin"]][fields["node"]] = int(fields["score"])
    return scores


@pytest.mark.parametrize("seed", seeds(10))
def test_both_give_the_same_marks_for_soft_preferences(bare, api, seed):
    world, log = World(seed, storage=False), bare.layout.logs / "kube-scheduler.log"
    wishful = [world.pod_with_wishes(f"wishful-{number}") for number in range(WISHFUL_PODS)]
    with staged(api, *world.everything(), *wishful) as stage:
        placer = learn(world.dice, *stage.read())
        log.unlink(missing_ok=True)
        start_stock(bare, {"vmodule": "schedule_one=10"})
        all_judged(stage, "wishful")
        bare.stop_all()
        pods = {str(pod): pod for pod in stage.read()[1]}

    decisive = set()
    for name, by_plugin in stock_scores(log.read_text()).items():
        if by_plugin:
            view = placer.candidates(pods[name])
            nodes = [load.node.name for load in view]
            assert set(nodes) == set(by_plugin["TaintToleration"])
            theirs = np.array([sum(each[node] for each in by_plugin.values()) for node in nodes])
            ours = liking(pods[name], view)
            assert list(ours - ours.min()) == list(theirs - theirs.min()), (pods[name], by_plugin)
            decisive |= {
                plugin for plugin, each in by_plugin.items() if len(set(each.values())) > 1
            }
        if pods[name].node:
            placer.cluster.book(pods[name], pods[name].node)
    assert decisive == SOFT_PLUGINS
