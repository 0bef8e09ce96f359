"""A leak of a few bytes for each pod is too small for the soak to weigh, so this looks for them."""

import json
import signal
from pathlib import Path

import pytest
from cluster.harness import eventually

from bare.gangs import add_nodes, bound, delete_groups, group, hears, members, report
from benchmarks._objects import GPU, gpu_slice, pod


def come_and_go(space, name):
    """Returns the uids of all that it made."""
    own = {"kubexpu.io/gang": "2", "kubexpu.io/gang-name": f"{name}-own"}
    placed = [
        pod(f"{name}-whole", {GPU: 2}),
        pod(f"{name}-slice", gpu_slice(1000, 10)),
        *(pod(f"{name}-own-{n}", {GPU: 1}, annotations=own) for n in range(2)),
        *members(f"{name}-group", [1, 1]),
    ]
    waiting = [pod(f"{name}-vast", {GPU: 9}), *members(f"{name}-crowd", [8, 8, 8])]
    space.create(group(f"{name}-group", 2), group(f"{name}-crowd", 3), *placed, *waiting)
    eventually(lambda: len(bound(space)) == len(placed))
    for each in bound(space):
        report(space, each, "Running")
    report(space, f"{name}-whole", "Succeeded")
    for each in (f"{name}-vast", f"{name}-crowd-0"):
        hears(space, each, "FailedScheduling")
    uids = {item["metadata"]["uid"] for item in space.pods()}
    space.sandbox.call("DELETE", f"{space.path}/pods", gracePeriodSeconds=0)
    delete_groups(space)
    return uids


@pytest.mark.slow
def test_the_scheduler_keeps_nothing_of_pods_that_have_gone(bare, api, space, tmp_path):
    add_nodes(api, 2)
    picture = tmp_path / "strings.json"
    x_ray = {"PYTHONPATH": str(Path(__file__).with_name("x_ray")), "X_RAY": str(picture)}
    scheduler = bare.start_kubexpu(environment=x_ray)
    eventually(lambda: api.call("GET", "/apis/scheduling.volcano.sh/v1beta1/podgroups"))
    # The variables of loops hold one of the pods that a new leader found, and the last that it saw.
    come_and_go(space, "first")
    gone = {uid for number in range(3) for uid in come_and_go(space, f"early{number}")}
    come_and_go(space, "late")
    space.create(pod("staying", {GPU: 1}))
    eventually(lambda: bound(space))

    def traces():
        picture.unlink(missing_ok=True)
        scheduler.send_signal(signal.SIGUSR1)
        eventually(picture.exists)
        held = json.loads(picture.read_text())
        assert space.get("staying")["metadata"]["uid"] in held
        assert [each for each in held if each in gone or f"{space.name}/early" in each] == []
        return True

    eventually(traces)
