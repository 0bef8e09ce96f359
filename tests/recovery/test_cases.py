"""Scenarios: a gang runs, something fails, and the verdicts are carried out at once."""

import math

import pytest
from jobs.world import World, servers
from msgspec.structs import replace

from kubexpu.model.cluster import Fault
from kubexpu.model.gangs import Nearness
from kubexpu.model.queues import Queue
from kubexpu.model.recovery import Policy, Record
from kubexpu.placement.jobs.job import job_key
from kubexpu.placement.recovery.case import Case

GRACE, FORCE = {"fault-scheduling": "grace"}, {"fault-scheduling": "force"}
SINGLY = {"pod-rescheduling": "on"}
ALL = ["g-0", "g-1", "g-2"]


class Scene(World):
    """The gang g, of three members with a server each, and one server to spare."""

    def __init__(self, labels, nodes=None, sizes=(8, 8, 8), **more):
        super().__init__(*(nodes or servers(4)))
        self.policy, self.record, self.more = Policy.of(labels), Record(), more
        self.gang("g", sizes, **more)
        self.first = dict(self.pods)
        self.new_leader()

    def new_leader(self):
        self.case = Case(job_key(self.first["g-0"]), self.planner.judge)
        self.removed, self.told = {}, ""

    def review(self, after=0):
        self.wait(after)
        self.verdict = verdict = self.case.review(self.policy, self.record)
        self.record = verdict.record
        self.told += "".join(f"{each.reason}: {each.message}\n" for each in verdict.notices)
        for pod, grace in verdict.removals:
            self.roster.expect_restart(self.roster.jobs[self.case.key])
            self.removed[pod.name] = grace
            self.set(replace(pod, held_back=True))
        return sorted(self.removed)

    def recreate(self):
        """As the pods' controller would."""
        names, self.removed = sorted(self.removed), {}
        self.end(*names)
        more = {key: value for key, value in self.more.items() if key != "tasks"}
        for name in names:
            old = self.first[name]
            self.member("g", old.gang.index, old.requests[0].cards, task=old.gang.task, **more)
        self.review()

    def node_of(self, name):
        return self.roster.cluster.load(self.pods[name].node).node

    def fault(self, name="g-1", chip="c0", **more):
        node, fault = self.node_of(name), Fault(code="80E18402", meaning="HBM", **more)
        self.set(replace(node, report=replace(node.report, faults={chip: fault})))


def chip(scene):
    scene.fault()


def link(scene):
    scene.fault(network_only=True)


def silence(scene, name="g-1"):
    scene.set(replace(scene.node_of(name), down=True))


def deletion(scene):
    scene.roster.remove(scene.node_of("g-1"))


def crash(scene, name="g-1"):
    scene.change(name, finished=True)


@pytest.mark.parametrize(
    ("failure", "patience", "words"),
    [
        (chip, 0, "g-1 uses c0 on n1, which has the fault 80E18402 (HBM)"),
        (link, 20, "g-1 uses c0 on n1, which has the fault 80E18402 (HBM)"),
        (silence, 10, "g-1 is on n1, which is not ready"),
        (deletion, 10, "g-1 is on n1, which was deleted"),
    ],
)
@pytest.mark.parametrize(
    ("labels", "removed", "deed"),
    [
        ({}, {}, "Nothing is evicted: the job does not ask for recovery"),
        (SINGLY | {"fault-retry-times": "3"}, {}, "Nothing is evicted"),
        ({"fault-scheduling": "off"}, {}, "Nothing is evicted"),
        ({"fault-scheduling": "yes"}, {}, "Nothing is evicted: fault-scheduling is 'yes'; write"),
        (
            GRACE,
            dict.fromkeys(ALL, 30),
            "Restarting the gang's 3 members (fault-scheduling: grace)",
        ),
        (FORCE, dict.fromkeys(ALL, 0), "Restarting the gang's 3 members (fault-scheduling: force)"),
        (GRACE | SINGLY, {"g-1": 30}, "Replacing it (fault-scheduling: grace)"),
        (FORCE | SINGLY, {"g-1": 0}, "Replacing it (fault-scheduling: force)"),
    ],
)
def test_hardware_fails(failure, patience, words, labels, removed, deed):
    scene = Scene(labels)
    failure(scene)
    if patience:
        assert scene.review() == scene.review(after=patience - 1) == []
        assert scene.verdict.review_at == (scene.now + 1 if removed else math.inf)
    scene.review(after=1)
    assert scene.removed == removed
    assert f"{words}. {deed}" in scene.told
    if removed:
        scene.recreate()
        assert [scene.pods[name].node for name in ALL] == ["n0", "n3", "n2"]
        assert [scene.pods[name].rank.number for name in ALL] == [0, 1, 2]
        assert (scene.verdict.closed, scene.record) == (True, Record())


@pytest.mark.parametrize(
    ("sizes", "harmless"),
    [
        ((4, 8, 8), lambda scene: scene.fault("g-0", "c7")),
        ((2, 2, 2), link),
        ((8, 8, 8), lambda scene: scene.change("g-1", finished=True, held_back=True)),
        ((8, 8, 8), lambda scene: scene.end("g-1")),
        (
            (8, 8, 8),
            lambda scene: (scene.change("g-1", finished=True, succeeded=True), chip(scene)),
        ),
    ],
    ids=["an idle chip", "a link, on one node", "killed to be deleted", "deleted", "succeeded"],
)
def test_what_is_no_trouble(sizes, harmless):
    scene = Scene(FORCE | {"fault-retry-times": "3"}, sizes=sizes)
    harmless(scene)
    assert scene.review() == scene.review(after=60) == []
    assert scene.verdict.closed


@pytest.mark.parametrize("failure", [link, silence])
def test_a_passing_fault_is_forgotten(failure):
    scene = Scene(FORCE)
    for _ in range(4):
        sound = scene.node_of("g-1")
        failure(scene)
        scene.review()
        scene.review(after=9)
        scene.set(sound)
        assert scene.review() == []


def test_retries_are_counted_once_each_and_by_the_next_leader_too():
    scene = Scene(GRACE | {"fault-retry-times": "2"})
    for retry in (1, 2):
        crash(scene)
        crash(scene, "g-2")
        assert scene.review() == ALL
        assert "in all, 2 members are hit. Restarting the gang's 3 members" in scene.told
        assert f"retry {retry} of 2" in scene.told
        scene.new_leader()
        scene.review()
        scene.removed = dict.fromkeys(ALL)
        scene.recreate()
    crash(scene)
    assert scene.review() == []
    assert "the job has used up its fault-retry-times of 2" in scene.told


def test_a_failure_on_faulty_hardware_needs_no_retry_whichever_is_seen_first():
    scene = Scene(FORCE | SINGLY)
    crash(scene)
    assert scene.review() == []
    assert "does not ask for retries with fault-retry-times" in scene.told
    link(scene)
    assert (scene.review(), scene.record.retries) == (["g-1"], 0)


def test_a_failed_pod_that_has_a_successor_is_history():
    scene = Scene(FORCE | {"fault-retry-times": "3"})
    crash(scene)
    scene.member("g", 1, 8, name="g-1b")
    assert scene.review() == []


def test_the_next_leader_finishes_a_restart_though_the_chip_has_healed():
    scene = Scene(GRACE)
    scene.record = Record(doomed=frozenset(scene.pods[name].uid for name in ALL))
    scene.end("g-1")
    scene.member("g", 1, 8)
    assert scene.review() == ["g-0", "g-2"]


def test_a_record_alone_evicts_nothing():
    scene = Scene({})
    scene.record = Record(doomed=frozenset({scene.pods["g-0"].uid}))
    assert scene.review() == []


@pytest.mark.parametrize(("own", "given"), [(30, 30), (3600, 900)])
def test_a_member_that_cannot_end_is_forced_out_after_its_grace_period(own, given):
    scene = Scene(GRACE, grace_seconds=own)
    silence(scene)
    scene.review()
    scene.review(after=10)
    scene.review()
    scene.review(after=given + 4)
    assert scene.removed == dict.fromkeys(ALL, given)
    scene.review(after=1)
    assert scene.removed == {"g-0": given, "g-1": 0, "g-2": given}
    assert "which is not ready. It has not ended in time, so it is forced out" in scene.told


def test_nobody_goes_on_without_the_master():
    scene = Scene(FORCE | SINGLY, tasks=["Master", "worker", "worker"])
    scene.fault("g-0")
    assert scene.review() == ALL
    assert "which cannot go on without their Master" in scene.told


def test_nothing_is_evicted_while_most_nodes_are_silent():
    scene = Scene(FORCE)
    sound = scene.node_of("g-0")
    for name in ALL:
        silence(scene, name)
    assert scene.review() == scene.review(after=600) == []
    assert "the fault may lie with the control plane" in scene.told
    scene.set(sound)
    assert (scene.review(), scene.review(after=10)) == ([], ALL)


def test_a_gang_restarts_though_its_queue_is_closing():
    scene = Scene(FORCE)
    scene.set(Queue(name="default", state="Closing"))
    chip(scene)
    scene.review()
    scene.recreate()
    assert scene.running() == {"g": 3}


def test_a_restarting_gang_keeps_its_room_from_a_rival():
    scene = Scene(FORCE, sizes=(4, 4), nodes=[*servers(1, chips=10)])
    scene.submit("rival", 4)
    scene.fault("g-0", scene.pods["g-0"].assignment["main"][0])
    scene.review()
    scene.recreate()
    assert scene.running() == {"g": 2}
    scene.end("g")
    assert scene.running() == {"rival": 1}


def test_the_first_members_place_is_kept_while_the_last_takes_its_time():
    scene = Scene(GRACE, grace_seconds=600)
    scene.submit("rival", 8, node_selector={"kubernetes.io/hostname": "n0"}, run=False)
    scene.set(replace(scene.node_of("g-0"), labels={"kubernetes.io/hostname": "n0"}))
    chip(scene)
    scene.review()
    scene.end("g-0")
    scene.wait(590)
    scene.end("g")
    assert scene.running() == {}
    scene.wait(61)
    assert scene.running() == {"rival": 1}


@pytest.mark.parametrize(
    ("sizes", "block", "moved", "places"),
    [
        ({"a": 3, "b": 3}, 16, [], "aabb"),
        ({"a": 2, "b": 2, "c": 2}, 16, ["g-0"], "ccbb"),
        ({"a": 2, "b": 2, "c": 1}, 16, [], "a-bb"),
        ({"a": 4, "b": 4}, 32, ["g-0", "g-2", "g-3"], "bbbb"),
    ],
    ids=["a spare node", "the block moves", "no room anywhere", "the gang moves"],
)
def test_a_block_stays_in_its_super_pod_or_moves_whole(sizes, block, moved, places):
    nodes = [
        node
        for number, (name, size) in enumerate(sizes.items())
        for node in servers(size, prefix=name, super_pod=number)
    ]
    scene = Scene(FORCE | SINGLY, nodes, [8] * 4, nearness=Nearness(block_chips=block))
    chip(scene)
    scene.review()
    scene.recreate()
    assert scene.review(after=29) == []
    assert scene.review(after=1) == moved
    scene.recreate()
    members = [scene.pods[f"g-{index}"] for index in range(4)]
    assert "".join((pod.node or "-")[0] for pod in members) == places
    assert all(pod.rank.number == pod.gang.index for pod in members if pod.node)
    assert scene.verdict.closed == ("-" not in places)


def test_a_pod_with_no_gang_is_a_job_of_one():
    scene = Scene(GRACE)
    scene.submit("server", 1)
    scene.fault("server")
    verdict = Case(scene.pods["server"].uid, scene.planner.judge).review(scene.policy, Record())
    assert verdict.removals == [(scene.pods["server"], 30)]


@pytest.mark.parametrize("text", ["101", "-1", "", "1.5", "٣", "9" * 5000])
def test_a_count_of_retries_that_cannot_be_is_named_and_means_none(text):
    policy = Policy.of(FORCE | {"fault-retry-times": text})
    (mistake,) = policy.mistakes
    assert (policy.manner, policy.retries) == ("force", 0)
    assert mistake.endswith("; write a whole number from 0 to 100")
    assert len(mistake) < 120
