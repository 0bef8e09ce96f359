import asyncio
import io

import pytest
import yaml
from cluster.harness import container, pod

from kubexpu.kube.checking import check_file
from kubexpu.model.dialects import InvalidRequest
from kubexpu.scheduler.admission import Admission, Denied
from kubexpu.scheduler.owners import Owner
from launch.workloads import FRAMEWORK, GANG, workload

ALL, FOUR, NAMED = {GANG: "all"}, {GANG: "4"}, {"kubexpu.io/gang-name": "both"}
PARALLEL = {"podManagementPolicy": "Parallel"}
MAIN = container({})

SOUND = {
    "on the Job": workload("Job", FOUR, parallelism=4),
    "on its template": workload("Job", None, ALL, parallelism=4, completions=8),
    "fewer than it runs": workload("Job", FOUR, parallelism=6),
    "a gang of one": workload("StatefulSet", ALL),
    "scaled to nothing": workload("StatefulSet", FOUR, replicas=0, **PARALLEL),
    "across workloads": workload("Job", FOUR | NAMED, parallelism=1),
    "the template's word holds": workload("Job", {GANG: "9"}, FOUR, parallelism=4),
    "a CronJob": workload("CronJob", ALL | {FRAMEWORK: "pytorch"}, parallelism=2),
    "a Deployment": workload("Deployment", ALL, replicas=2, strategy={"type": "Recreate"}),
    "a pod": pod("p", MAIN, annotations=FOUR | NAMED),
}
UNSOUND = [
    *(
        (workload("Job", {GANG: value}), "write all, or a whole number from 1 to 100000")
        for value in ("0", "-1", "2.5", "", "All", "true", "100001", "9" * 5000, None, [4])
    ),
    (workload("Job", {GANG: 4}, parallelism=4), 'write "4", in quotes'),
    (workload("Job", FOUR), "the Job runs only 1 at a time"),
    (workload("Job", None, FOUR, parallelism=4, completions=3), "runs only 3 at a time"),
    (workload("CronJob", FOUR, parallelism=2), "raise parallelism and completions to 4"),
    (workload("StatefulSet", FOUR, replicas=3, **PARALLEL), "raise replicas to 4"),
    (workload("StatefulSet", ALL, replicas=2), "set podManagementPolicy: Parallel"),
    (workload("Deployment", None, ALL, replicas=2), "set strategy.type: Recreate"),
    (workload("DaemonSet", FOUR), "on a DaemonSet reaches none of its pods"),
    (workload("Deployment") | {"metadata": {"labels": ALL}}, "move it to the pod template"),
    (workload("DaemonSet", None, ALL), "write a number"),
    (workload("Job", ALL | NAMED, parallelism=2), "write a number"),
    (workload("Job", ALL | {FRAMEWORK: "torch"}), "write one of pytorch, mindspore"),
    (workload("Job", {FRAMEWORK: "pytorch"}), "is for gangs; add kubexpu.io/gang"),
    (pod("p", MAIN, annotations=FOUR), "add kubexpu.io/gang-name"),
]


class OneOwner:
    def __init__(self, owner):
        self.owner = owner

    async def of(self, namespace, metadata):
        return self.owner


def admission(owner=None, names=("kubexpu",)):
    return Admission(OneOwner(owner), names, "agent")


def admitted(item, owner=None, **more):
    """The patch, by path."""
    if owner:
        item["metadata"]["ownerReferences"] = [{"name": "train", "controller": True}]
    patch = asyncio.run(admission(owner, **more).patch_new_pod(item, "default", []))
    return {step["path"]: step["value"] for step in patch}


@pytest.mark.parametrize("item", SOUND.values(), ids=SOUND)
def test_a_sound_gang_passes(item):
    assert not list(check_file(io.BytesIO(yaml.safe_dump(item).encode())))
    admission().check_workload(item, None, [])


@pytest.mark.parametrize(("item", "words"), UNSOUND)
def test_check_and_the_webhook_refuse_in_the_same_words(item, words):
    text = yaml.safe_dump(item)
    (finding,) = check_file(io.BytesIO(text.encode()))
    assert words in finding.message
    assert "kubexpu.io/" in text.splitlines()[finding.line - 1]
    with pytest.raises(InvalidRequest) as refusal:
        admission().check_workload(item, None, [])
    assert str(refusal.value) == finding.message


def test_a_stored_gang_may_be_scaled_down_but_not_given_a_bad_size():
    stored = workload("StatefulSet", FOUR, replicas=4, **PARALLEL)
    admission().check_workload(workload("StatefulSet", FOUR, replicas=2, **PARALLEL), stored, [])
    with pytest.raises(InvalidRequest, match="raise replicas to 5"):
        admission().check_workload(
            workload("StatefulSet", {GANG: "5"}, replicas=4, **PARALLEL), stored, []
        )


@pytest.mark.parametrize(
    "marks",
    [
        {"annotations": FOUR | NAMED},
        {"annotations": {"scheduling.k8s.io/group-name": "g"}},
        {"labels": {"scheduling.x-k8s.io/pod-group": "g"}},
    ],
)
def test_a_member_with_no_card_is_routed_unless_it_names_another_scheduler(marks):
    assert admitted(pod("p", MAIN, **marks)) == {"/spec/schedulerName": "kubexpu"}
    for name in ("volcano", "third"):
        assert admitted(pod("p", MAIN, schedulerName=name, **marks)) == {}


def test_a_pod_of_a_workload_that_is_no_gang_is_left_alone():
    assert admitted(pod("p", MAIN), Owner({"kubexpu.io/queue": "q"}, 4)) == {}


def test_a_member_inherits_what_it_does_not_say_itself():
    owner = Owner(ALL | {"kubexpu.io/queue": "outer", "sp-block": "16"}, 3)
    item = pod("p", MAIN, labels={"kubexpu.io/queue": "own"}, schedulerName="volcano")
    assert admitted(item, owner) == {}
    assert admitted(item, owner, names=("kubexpu", "volcano")) == {
        "/metadata/annotations": {GANG: "3", "sp-block": "16"}
    }


def test_a_rank_in_a_manifest_is_dropped():
    item = pod("p", MAIN, annotations=FOUR | NAMED | {"kubexpu.io/rank": "{}"})
    assert admitted(item)["/metadata/annotations"] == FOUR | NAMED


@pytest.mark.parametrize("ranks", [(None, "1"), ("0", "1"), ("0", None)])
def test_a_rank_cannot_be_added_changed_or_removed(ranks):
    old, new = (pod("p", annotations=each and {"kubexpu.io/rank": each}) for each in ranks)
    admission().check_pod_update(old, old, "tenant")
    with pytest.raises(Denied, match="written by kubexpu alone"):
        admission().check_pod_update(new, old, "tenant")
