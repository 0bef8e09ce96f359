"""Sixty pods at once on one node. Every slice has a size of its own, so a mix-up would show."""

import itertools
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.harness import ASCEND, IDLE, assignment, container, eventually, pod
from cluster.nodes import ASCEND_910B, ASCEND_910C

REPORT = "echo /dev/davinci[0-9]* && cardprobe ascend info 2>/dev/null"


def burst(node, has_sidecars):
    sizes = itertools.count(500, 2)

    def make(name, limits=None, *, stays=True, **more):
        limits = limits or {ASCEND: 1, f"{ASCEND}-memory": next(sizes)}
        return container(limits, f"{REPORT} && {IDLE}" if stays else REPORT, name, **more)

    def init(name="init", limits=None):
        return make(name, limits, stays=False)

    def sidecar():
        return make("sidecar", restartPolicy="Always") if has_sidecars else init("sidecar")

    plain = container({}, f"{REPORT} && {IDLE}", "plain")
    shapes = (
        *[lambda: ([], [make("a")])] * 6,
        lambda: ([], [make("a"), make("b")]),
        lambda: ([init()], [make("a")]),
        lambda: ([init()], [plain]),
        lambda: ([init(), sidecar(), init("second")], [make("a")]),
    )
    specs = [shape() for shape in itertools.islice(itertools.cycle(shapes), 57)]
    specs.append(([], [make("a", {ASCEND: 1})]))
    specs.append(([init(limits={ASCEND: 1})], [make("a", {ASCEND: 1})]))
    specs.append(([], [make("a", {ASCEND: 2})]))
    random.Random(1).shuffle(specs)
    return [
        pod(f"burst-{n}", *apps, initContainers=inits, on=node)
        for n, (inits, apps) in enumerate(specs)
    ]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("node", [ASCEND_910B, pytest.param(ASCEND_910C, marks=pytest.mark.slow)])
def test_each_container_gets_its_own_chips_and_limits(space, node):
    check_burst(space, node)


def check_burst(space, node):
    pods = burst(node, space.sandbox.layout.read_plan().minor >= 29)
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(space.create, pods))
    eventually(lambda: all(item["status"]["phase"] != "Pending" for item in space.pods()), 300)

    owners, whole_chips = Counter(), set()
    for manifest in pods:
        name, spec = manifest["metadata"]["name"], manifest["spec"]
        item = space.started(name)
        given = assignment(item)
        for each in (*spec["initContainers"], *spec["containers"]):
            limits, chips = each["resources"]["limits"], given.get(each["name"], [])
            space.step(name, container=each["name"])
            nodes, info = space.logs(name, each["name"]).splitlines()
            seen = json.loads(info)
            assert seen["devices"] == len(chips) == limits.get(ASCEND, 0)
            expected = [f"/dev/davinci{chip.rpartition('-')[2]}" for chip in chips]
            assert sorted(nodes.split()) == sorted(expected or ["/dev/davinci[0-9]*"])
            if size := limits.get(f"{ASCEND}-memory"):
                assert seen["total_mib"] == size
            elif limits:
                assert seen["total_mib"] > 60 * 1024
                whole_chips.update(chips)
        owners.update({chip for chips in given.values() for chip in chips})
        assert "UnexpectedAdmissionError" not in space.events(name)
    assert [owners[chip] for chip in whole_chips] == [1] * 4
