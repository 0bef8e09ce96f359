"""One annotation makes a gang of a plain workload."""

import json

import pytest
from launch.workloads import GANG, workload

from cluster.harness import Refused, eventually

RANK = "kubexpu.io/rank"


def ranked(space, count):
    def all_bound():
        pods = [each for each in space.pods() if each["spec"].get("nodeName")]
        return pods if len(pods) == count else None

    pods = eventually(all_bound)
    return {
        json.loads(each["metadata"]["annotations"][RANK])["rank"]["number"]: each for each in pods
    }


def test_a_stateful_set_with_no_cards_is_a_gang_whose_ranks_cannot_be_edited(space):
    with pytest.raises(Refused, match="set podManagementPolicy: Parallel"):
        space.create(workload("StatefulSet", {GANG: "all"}, replicas=2))
    space.create(workload("StatefulSet", {GANG: "all"}, replicas=2, podManagementPolicy="Parallel"))

    pods = ranked(space, 2)
    assert [pods[rank]["metadata"]["name"] for rank in (0, 1)] == ["train-0", "train-1"]
    assert {each["metadata"]["annotations"][GANG] for each in pods.values()} == {"2"}
    for rank in (None, pods[1]["metadata"]["annotations"][RANK]):
        with pytest.raises(Refused, match="written by kubexpu alone"):
            space.patch("train-0", {"metadata": {"annotations": {RANK: rank}}})


def test_a_cron_job_hands_its_annotation_down_to_its_jobs_pods(space):
    version = {"apiVersion": space.sandbox.cron_jobs}
    cron = space.create(workload("CronJob", {GANG: "all"}, parallelism=2) | version)
    job = workload("Job", name="run", parallelism=2)
    owner = {**version, "kind": "CronJob", "name": "train", "controller": True}
    job["metadata"]["ownerReferences"] = [owner | {"uid": cron["metadata"]["uid"]}]
    space.create(job)
    assert ranked(space, 2).keys() == {0, 1}
