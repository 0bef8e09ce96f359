"""How soon a two-node job runs again after a fault on one of its simulated chips."""

import argparse
import asyncio
import json
import sys
import time

from benchmarks._sandbox import running_sandbox
from kubexpu.kube.api import Api, Json, connect
from kubexpu.kube.keys import GANG
from kubexpu.kube.pods import read_pod
from kubexpu.model.cluster import Pod
from kubexpu.sandbox import cards
from kubexpu.sandbox.images import WORKLOAD_IMAGE
from kubexpu.sandbox.layout import Layout
from kubexpu.waiting import wait_until

CASES = {
    "grace, whole gang": {"fault-scheduling": "grace", "pod-rescheduling": "off"},
    "force, whole gang": {"fault-scheduling": "force", "pod-rescheduling": "off"},
    "grace, one member": {"fault-scheduling": "grace", "pod-rescheduling": "on"},
    "force, one member": {"fault-scheduling": "force", "pod-rescheduling": "on"},
}
ROUNDS = 3
MEMBERS = 2
TARGET_SECONDS = 30.0
JOBS = "/apis/batch/v1/namespaces/default/jobs"


def job() -> Json:
    container = {
        "name": "main",
        "image": WORKLOAD_IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", "trap exit TERM; sleep 1d & wait"],
        "resources": {"limits": {"huawei.com/Ascend910": 5}},
    }
    spec: Json = {"parallelism": MEMBERS, "completions": MEMBERS, "completionMode": "Indexed"}
    spec["template"] = {"spec": {"containers": [container], "restartPolicy": "Never"}}
    return {"metadata": {"name": "train", "annotations": {GANG: "all"}}, "spec": spec}


async def running(api: Api, without: Pod | None = None) -> list[Pod]:
    pods: list[Pod] = []

    async def obstacle() -> str | None:
        items = (await api.get("/api/v1/namespaces/default/pods"))["items"]
        started = (read_pod(item) for item in items if item["status"]["phase"] == "Running")
        pods[:] = (pod for pod in started if not pod.terminating)
        stale = without and any(item["metadata"]["uid"] == without.uid for item in items)
        return "the job is not running" if stale or not len(pods) == len(items) == MEMBERS else None

    await wait_until(obstacle, seconds=120, interval=0.1)
    return pods


async def seconds_to_recover(api: Api, layout: Layout) -> float:
    victim = (await running(api))[-1]
    assert victim.node
    assert victim.assignment
    chip = int(victim.assignment["main"][0].rpartition("-")[2])
    start = time.monotonic()
    cards.inject_fault(layout.cards(victim.node), chip, "80E01801")
    await running(api, without=victim)
    seconds = time.monotonic() - start
    cards.inject_fault(layout.cards(victim.node), chip, "clear")
    return seconds


async def measure(layout: Layout) -> dict[str, float]:
    figures = {}
    async with connect(layout.kubeconfig) as api:
        await api.create(JOBS, job())
        for case, labels in CASES.items():
            print(case, file=sys.stderr)
            await api.merge(f"{JOBS}/train", {"metadata": {"labels": labels}})
            times = [await seconds_to_recover(api, layout) for _ in range(ROUNDS)]
            figures[case] = round(max(times), 1)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench recovery", description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    with running_sandbox(["910b"] * MEMBERS) as layout:
        figures = asyncio.run(measure(layout)) | {"target": TARGET_SECONDS}
    if as_json:
        print(json.dumps(figures))
        return
    print(f"{'':20}{'again_s':>8}")
    for case, seconds in figures.items():
        print(f"{case:20}{seconds:8}")


if __name__ == "__main__":
    main()
