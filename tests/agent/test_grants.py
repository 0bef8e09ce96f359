import pytest
from builders import GIB, PAIRS, inventory, pod, sliced, whole

from kubexpu.agent.grants import Allocated, GrantRefused, LocalPod, decide_grant
from kubexpu.agent.ledger import Ledger
from kubexpu.agent.splits.intents import Intent, Intents
from kubexpu.agent.splits.notes import Notes, read_notes
from kubexpu.model.request import ChipFilter, Role
from kubexpu.model.usage import Usage

SERVER = inventory(topology=PAIRS)
SLOT = {"main": ["slot-7"]}


def decide(requests, given, chosen=None, usage=None):
    local = LocalPod(pod(*requests), {request.container: () for request in requests})
    allocated = {name: Allocated(f"ref-{name}", frozenset(ids)) for name, ids in given.items()}
    return decide_grant(local, allocated, chosen, [SERVER], usage or {})


def test_whole_chips_are_those_that_kubelet_gave_whatever_the_annotation_says():
    grant = decide([whole(2)], {"main": ["c5", "c4"]}, {"main": ("c0", "c1")})
    assert grant.assignment == {"main": ("c4", "c5")}
    assert grant.containers["main"].limits == ()


def test_a_slice_goes_where_the_scheduler_said_with_the_limits_of_its_resources():
    (limit,) = decide([sliced(8, 50)], SLOT, {"main": ("c3",)}).containers["main"].limits
    assert (limit.uuid, limit.memory_mib, limit.core_percent) == ("u3", 8 * GIB, 50)


def test_an_annotation_that_names_more_chips_gets_no_more():
    assert decide([sliced()], SLOT, {"main": ("c3", "c4", "c5")}).assignment == {"main": ("c3",)}


def test_without_an_annotation_the_agent_packs_as_the_scheduler_would():
    usage = {"c6": Usage.of(sliced(), SERVER.chips[6])}
    assert decide([sliced()], SLOT, usage=usage).assignment == {"main": ("c6",)}


def test_a_pair_that_kubelet_split_is_dealt_again_from_the_pods_own_chips():
    given = {"init": ["c4", "c5", "c6", "c7"], "main": ["c5", "c6"]}
    grant = decide([whole(4, "init", role=Role.INIT), whole(2)], given)
    assert grant.assignment["main"] == ("c4", "c5")


@pytest.mark.parametrize(
    ("request_", "given", "chosen", "reason"),
    [
        (whole(2), {"main": ["c1", "c2"]}, None, r"\(c1, c2\).*2 chips on 1 card"),
        (whole(chips=ChipFilter(uuids=("u2",))), {"main": ["c1"]}, None, "model or id"),
        (whole(), {"main": ["c0"]}, None, "0 of 1 are free"),
        (sliced(31), SLOT, {"main": ("c0",)}, "has 30 GiB and 100% free"),
        (sliced(), SLOT, {"main": ("c99",)}, r"\(none\)"),
        (sliced(name="other"), SLOT, None, "container main has no card request"),
    ],
)
def test_what_breaks_a_rule_never_starts(request_, given, chosen, reason):
    with pytest.raises(GrantRefused, match=reason):
        decide([request_], given, chosen, {"c0": Usage.of(sliced(30), SERVER.chips[0])})


def test_the_ledger_opens_whole_and_sets_a_damaged_file_aside(tmp_path):
    kept, released = decide([sliced(8, 50)], SLOT), decide([whole()], {"main": ["c2"]})
    ledger = Ledger(tmp_path)
    ledger.record(kept)
    ledger.record(released)
    ledger.release(released.pod_uid)
    (tmp_path / "other.json").write_text('{"version": 1, "pod_')

    assert Ledger(tmp_path).grants == {kept.pod_uid: kept}
    assert (tmp_path / "other.damaged").exists()


def test_the_agent_puts_no_slice_on_a_faulty_chip():
    local = LocalPod(pod(sliced()), {"main": ()})
    allocated = {"main": Allocated("ref", frozenset(SLOT["main"]))}
    usage = {"c6": Usage.of(sliced(), SERVER.chips[6])}
    grant = decide_grant(local, allocated, None, [SERVER], usage, faulty={"c6"})
    assert grant.assignment != {"main": ("c6",)}
    with pytest.raises(GrantRefused, match=r"\(none\)"):
        decide_grant(local, allocated, None, [SERVER], {}, faulty={c.id for c in SERVER.chips})


def test_a_ledger_file_from_before_hard_splits_opens_whole(tmp_path):
    (tmp_path / "u.json").write_text(
        '{"version":1,"pod_uid":"u","pod":"team/p","containers":{"main":{"reference":"r",'
        '"vendor":"ascend","chips":["c2"],"limits":[],"policy":"fixed-share","priority":"low",'
        '"own_mounts":[],"table_mounts":null}},"booking":{"c2":{"memory_mib":61440,'
        '"core_percent":100,"slices":0,"whole":1,"exclusive":1,"time_sliced":0}}}'
    )
    ledger = Ledger(tmp_path)
    assert ledger.grants["u"].assignment == {"main": ("c2",)}
    assert ledger.usage() == {"c2": Usage.of(whole(), SERVER.chips[2])}


@pytest.mark.parametrize("store", [Ledger, Intents])
def test_a_draft_that_a_killed_agent_left_is_removed(tmp_path, store):
    (tmp_path / ".8eoqxw4f.tmp").write_text("{")
    store(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_byte_that_is_no_text_damages_only_its_file(tmp_path):
    path = tmp_path / "0-107-claim.json"
    path.write_bytes(b'{"pod_uid":"\xff","template":"\xff","hard":["\xff"]}')
    assert read_notes(path) == Notes()
    assert list(Intents(tmp_path)) == [Intent(chip=0, slot=107, claim="claim")]
    assert not Ledger(tmp_path).grants
