"""A chip is never promised twice, whatever the order of events."""

import random
from collections import defaultdict, deque

from builders import GIB, MESH, PAIRS, RINGS, SLOTS, WHOLE, node, pod, sliced, whole
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubexpu.model.cluster import Fault
from kubexpu.model.gangs import GangKind, Membership
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.jobs.planner import Evict, LetGo, Planner, Start
from kubexpu.placement.jobs.roster import Roster, Terms
from kubexpu.placement.nodes import Placer

SERVERS = {"mesh": MESH, "pairs": PAIRS, "rings": RINGS}
STEPS = 200


class Race:
    """What is stored, what the scheduler has yet to see of it, and its writes on their way."""

    def __init__(self, dice):
        self.dice, self.now = dice, 0.0
        self.nodes = {name: node(name, 8, topology) for name, topology in SERVERS.items()}
        self.pods = {}
        self.change_leader()

    def change_leader(self):
        """The lease outlasts the old leader's writes, so each has landed or is lost."""
        self.writes, self.unseen = [], deque()
        self.roster = Roster(Terms(reserve_after_seconds=5), lambda: self.now)
        self.planner = Planner(self.roster)
        stored = [*self.nodes.values(), *self.pods.values()]
        for item in self.dice.sample(stored, len(stored)):
            self.roster.set(item)

    def submit(self):
        dice, size = self.dice, self.dice.choice([1, 1, 1, 2, 3])
        requests = [self._request(f"c{number}") for number in range(dice.choice([1, 1, 2]))]
        demand = defaultdict(int, pods=1)
        for request in requests:
            demand[SLOTS if request.in_slots else WHOLE] += request.cards
        gang = Membership(kind=GangKind.ANNOTATION, name=str(dice.random()), size=size)
        fields = {"gang": gang if size > 1 else None, "priority": dice.choice([0, 0, 1])}
        for _ in range(size):
            self._store(pod(*requests, scheduler="kubexpu", demand=dict(demand), **fields))

    def decide(self):
        self.now += self.dice.choice([0.1, 0.1, 7])
        match self.planner.step():
            case Start(_, pods):
                self.writes += pods
            case Evict(_, victims):
                for victim in victims:
                    if victim.uid in self.pods:
                        self._store(replace(self.pods[victim.uid], held_back=True))
            case LetGo(job):
                for member in list(job.running()):
                    self._delete(member.uid)

    def see(self):
        for _ in range(min(self.dice.choice([1, 1, 9]), len(self.unseen))):
            action, item = self.unseen.popleft()
            getattr(self.roster, action)(item)

    def answer_write(self):
        if self.writes:
            placed = self.writes.pop(self.dice.randrange(len(self.writes)))
            stored = self.pods.get(placed.uid)
            if stored and not (stored.node or stored.held_back) and self.dice.random() < 0.85:
                self._store(replace(stored.on(placed.node, placed.assignment), rank=placed.rank))
            else:
                self.roster.give_back([placed.uid])

    def change_pod(self):
        if self.pods:
            chosen = self.dice.choice(list(self.pods.values()))
            match self.dice.randrange(3):
                case 0:
                    self._delete(chosen.uid)
                case 1 if chosen.node:
                    self._store(replace(chosen, finished=True))
                case _:
                    self._store(replace(chosen, labels={"edited": str(self.now)}))

    def change_node(self):
        """It may first be deleted and register again, while its pods stay."""
        old = self.nodes[self.dice.choice(list(SERVERS))]
        if self.dice.random() < 0.5:
            self.unseen.append(("remove", old))
        faults = {f"c{self.dice.randrange(16)}": Fault(code="lost", meaning="gone")}
        self.nodes[old.name] = replace(old, report=replace(old.report, faults=faults))
        self.unseen.append(("set", self.nodes[old.name]))

    def _request(self, name):
        dice = self.dice
        if dice.random() < 0.4:
            return whole(dice.choice([1, 1, 2, 4]), name)
        return sliced(dice.choice([7, 20, 31]), dice.choice([0, 30, 55]), name, dice.choice([1, 2]))

    def _store(self, item):
        self.pods[item.uid] = item
        self.unseen.append(("set", item))

    def _delete(self, uid):
        if uid in self.pods:
            self.unseen.append(("remove", self.pods.pop(uid)))


def play(seed):
    race = Race(random.Random(seed))
    moves = {
        race.submit: 8,
        race.decide: 16,
        race.see: 14,
        race.answer_write: 16,
        race.change_pod: 6,
        race.change_node: 2,
        race.change_leader: 1,
    }
    for move in race.dice.choices(list(moves), moves.values(), k=STEPS):
        move()
        yield race


def tenants_by_chip(pods):
    tenants = defaultdict(list)
    for each in pods:
        for request in each.requests if each.node and not each.finished else ():
            assert len(set(each.assignment[request.container])) == request.cards
            for chip in each.assignment[request.container]:
                tenants[each.node, chip].append(request)
    return tenants


@settings(max_examples=60)
@given(st.integers())
def test_no_chip_is_promised_twice(seed):
    for race in play(seed):
        for requests in tenants_by_chip(race.pods.values()).values():
            assert len(requests) == 1 or all(request.in_slots for request in requests)
            assert sum(request.memory_mib or 0 for request in requests) <= 60 * GIB
            assert sum(request.core_percent for request in requests) <= 100


@settings(max_examples=25)
@given(st.integers())
def test_what_the_placer_remembers_is_what_it_would_work_out_afresh(seed):
    probes = [pod(whole(2)), pod(sliced(20, 30)), pod(sliced(31, 0, cards=2))]
    for step, race in enumerate(play(seed)):
        if step % 10 == 0:
            fresh = Placer(Cluster.of(race.roster.cluster.loads))
            for probe in probes:
                assert (
                    race.roster.placer.open_rows(probe).tolist() == fresh.open_rows(probe).tolist()
                )
                assert bool(race.roster.placer.find(probe)) == bool(fresh.find(probe))
