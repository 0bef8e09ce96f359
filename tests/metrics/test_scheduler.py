"""The scheduler's gauges, from a roster that is filled by hand."""

import asyncio

from overview.scenes import Scene

from benchmarks._objects import GPU
from kubexpu.model.queues import Queue
from kubexpu.scheduler.metrics import chips
from kubexpu.scheduler.metrics.recorder import Recorder
from metrics.pages import Page


def page_of(scene):
    recorder = Recorder(scene.facts().roster)
    recorder.is_leading = True
    return Page(recorder.page().decode())


def test_a_gang_is_partial_below_its_minimum_as_in_top():
    scene = Scene()
    scene.node("n")
    for chip, (name, minimum) in enumerate((("spare", "1"), ("short", "2"))):
        gang = {"annotations": {"kubexpu.io/gang": minimum, "kubexpu.io/gang-name": name}}
        scene.pod(f"red/{name}-0", {GPU: 1}, "n", [chip], **gang)
        scene.pod(f"red/{name}-1", {GPU: 1}, **gang)
    states = {each.name: each.state for each in scene.view().gangs}
    assert states == {"spare": "running", "short": "partial"}
    counts = {s.labels["state"]: s.value for s in page_of(scene).find("kubexpu_scheduler_gangs")}
    assert counts == {"waiting": 0, "partial": 1, "running": 1}


def test_pods_add_no_series_by_naming_queues_that_do_not_exist():
    scene = Scene()
    scene.objects.append(Queue(name="lab"))
    for queue in ("lab", "typo-1", "typo-2"):
        scene.pod(f"red/{queue}", {GPU: 1}, annotations={"scheduling.volcano.sh/queue-name": queue})
    page = page_of(scene)
    assert page.scheduler("waiting_pods", queue="lab") == 1
    assert page.scheduler("waiting_pods", queue="(undefined)") == 2
    assert "typo" not in page.text


def test_a_first_count_of_many_nodes_lets_the_scheduler_run_meanwhile(monkeypatch):
    monkeypatch.setattr(chips, "NODES_PER_TURN", 2)
    scene, stocktaker = Scene(), chips.Stocktaker()
    for number in range(10):
        scene.node(f"n{number}")
    loads = scene.facts().roster.cluster.loads

    async def turns_beside_it():
        counting, turns = asyncio.create_task(stocktaker.catch_up(loads)), 0
        while not counting.done():
            turns += 1
            await asyncio.sleep(0)
        return turns

    assert [asyncio.run(turns_beside_it()) for _ in range(2)] == [6, 1]
    assert [amounts["free"] for amounts in stocktaker.count(loads).values()] == [80]
