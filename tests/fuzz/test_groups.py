"""PodGroups and Queues. A cluster's own definition of them may check less than ours does."""

import json

import msgspec
import pytest
from hypothesis import strategies as st

from benchmarks._inputs.readers import stored_pod
from benchmarks._objects import GPU, gpus, node
from fuzz.damage import ODD_TEXTS, ODD_VALUES, misshapen
from kubexpu.errors import KubexpuError
from kubexpu.kube import gangs, keys
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.kube.queues import read_queue
from kubexpu.model.queues import Queue
from kubexpu.model.unknown_names import in_queue
from kubexpu.placement.jobs.account import account_for
from kubexpu.placement.jobs.planner import Planner, Start
from kubexpu.placement.jobs.roster import Roster, Terms

AMOUNTS = {GPU: "2", "cpu": "8", "nvidia.com/gpumem": "200k"}
GROUP = {
    "spec": {
        "minMember": 2,
        "minTaskMember": {"worker": 2},
        "minResources": AMOUNTS,
        "queue": "team",
        "priorityClassName": "high",
        "networkTopology": {"mode": "hard", "highestTierAllowed": 1, "highestTierName": ""},
        "subGroupPolicy": [],
    },
    "status": {"phase": "Pending"},
}
QUEUE = {
    "spec": {
        "parent": "root",
        "weight": 2,
        "priority": 1,
        "reclaimable": True,
        "dequeueStrategy": "fifo",
        "capability": AMOUNTS,
        "deserved": AMOUNTS,
        "guarantee": {"resource": {GPU: "1"}},
    },
    "status": {"state": "Open", "allocated": {GPU: "1"}},
}
TELLING = [0, -1, 2**31 - 1, -(2**31), "0", "1n", "-1", "9E", "1e999", "team", "default", "soft"]
NODE = read_node(node("n", gpus("n", 4)))


def stored(body, name="team"):
    times = {"creationTimestamp": "2027-01-01T00:00:00Z"}
    return body | {"metadata": {"name": name, "namespace": "a", "uid": name, **times}}


def damaged(body):
    return (misshapen(body, ODD_VALUES) | misshapen(body, TELLING)).map(stored)


def read_or_refused(read, item):
    try:
        return [read(item)]
    except KubexpuError as error:
        assert "`$.spec" in str(error) or "`$.status" in str(error)  # noqa: PT017
        return []


def started(objects, marks):
    """Puts a gang of two and a pod of another queue through the planner, which has no guard here,
    and asks all that the scheduler asks for its events and statuses."""
    roster = Roster(Terms(), lambda: 2e9)
    pods = {"one": marks, "two": marks, "bystander": {}}
    for name, annotations in pods.items():
        item = stored_pod(name)
        item["metadata"]["annotations"] = {"volcano.sh/task-spec": "worker"} | annotations
        roster.set(read_pod(item))
    for each in (NODE, *objects):
        roster.set(each)
    planner, names = Planner(roster), set()
    while decision := planner.step():
        if isinstance(decision, Start):
            names |= {pod.name for pod in decision.pods}
    for job in roster.jobs.values():
        assert not job.waiting or account_for(job, planner.judge).summary
    for each in objects:
        if isinstance(each, Queue):
            assert each.name in str(roster.shares.describe(each.name))
            assert all(amount > 0 for amount in roster.shares.allocated(each.name).values())
            assert all(in_queue(each, {GPU}))
        else:
            assert msgspec.convert(msgspec.structs.asdict(each), type(each)) == each
            roster.shares.could_ever_hold(each.queue or "", each.min_resources)
    return names


VOLCANO = {gangs.VOLCANO_GROUP: "team"}
EVERYONE = {"one", "two", "bystander"}


@pytest.mark.parametrize(
    ("read", "key"),
    [
        (gangs.read_volcano_group, gangs.VOLCANO_GROUP),
        (gangs.read_coscheduling_group, gangs.COSCHEDULING_GROUP),
    ],
    ids=["volcano", "coscheduling"],
)
def test_any_pod_group_is_served_or_refused_by_field_and_holds_up_no_other_pod(fuzz, read, key):
    queue = read_queue(stored(QUEUE))
    assert started([queue, read(stored(GROUP))], {key: "team"}) == EVERYONE

    @fuzz(damaged(GROUP), examples=20)
    def _(item):
        assert "bystander" in started([queue, *read_or_refused(read, item)], {key: "team"})


def test_any_queue_is_served_or_refused_by_field(fuzz):
    group = gangs.read_volcano_group(stored(GROUP))

    @fuzz(damaged(QUEUE), examples=40)
    def _(item):
        names = started([group, *read_or_refused(read_queue, item)], VOLCANO)
        assert ("one" in names) == ("two" in names)


def test_a_gang_with_any_annotations_holds_up_no_other_pod(fuzz):
    names = [keys.GANG, keys.GANG_NAME, keys.RANK, gangs.ASCEND_RANK, *gangs.NEARNESS_KEYS]
    names += [*gangs.INDEX_KEYS[:1], *gangs.TASK_KEYS[:1], *gangs.QUEUE_KEYS[:1]]
    rank = {"version": 1, "pod": "one", "rank": {"number": 1, "of": 2, "block": 0}}
    words = st.sampled_from(["1", "2", "100000", "hard", "rack", "idlest", *ODD_TEXTS])
    marks = st.dictionaries(st.sampled_from(names), words, max_size=4)
    sound = {keys.GANG: "2", keys.GANG_NAME: "team"}
    assert started([], sound) == EVERYONE

    @fuzz(marks, misshapen(rank).map(json.dumps), examples=20)
    def _(annotations, stored_rank):
        assert "bystander" in started([], sound | {keys.RANK: stored_rank} | annotations)


@pytest.mark.parametrize(
    ("read", "part", "field", "value"),
    [
        (read_queue, "spec", "priority", "high"),
        (read_queue, "spec", "parent", ["root"]),
        (read_queue, "spec", "weight", 10**400),
        (read_queue, "status", "allocated", [1]),
        (gangs.read_volcano_group, "spec", "queue", {"name": "team"}),
        (gangs.read_volcano_group, "spec", "networkTopology", {"highestTierAllowed": 0.5}),
        (gangs.read_volcano_group, "status", "phase", 1),
    ],
    ids=range(7),
)
def test_a_field_of_the_wrong_type_is_named(read, part, field, value):
    with pytest.raises(KubexpuError, match=rf"Expected .* at `\$\.{part}\.{field}"):
        read(stored({part: {field: value}}))


def test_a_negative_count_loosens_no_rule():
    spec = {"minTaskMember": {"a": 3, "b": -2}, "networkTopology": {"highestTierAllowed": -1}}
    group = gangs.read_volcano_group(stored({"spec": spec}))
    assert group.task_minimums == {"a": 3, "b": 0}
    assert group.invalid == "its highestTierAllowed is -1; write 0 or more"
