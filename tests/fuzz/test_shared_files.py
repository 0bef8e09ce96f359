"""The files that a tenant can write, as the agent and the limiters of other tenants read them."""

import itertools
import os
import struct
import subprocess
from typing import NamedTuple

import pytest
from hypothesis import strategies as st
from metrics.pages import Page as ParsedPage

from fuzz.damage import slips
from fuzz.test_native import FLAGS, HERE, SANITIZERS
from kubexpu.agent.metrics.accounts import Accounts, Sample
from kubexpu.agent.metrics.attribution import Evidence, divide
from kubexpu.agent.metrics.page import Page, labels
from kubexpu.agent.metrics.tallies import UNUSED, Tally, read_tally
from kubexpu.agent.metrics.tenants import Tenant
from kubexpu.model.metrics import AGENT_METRICS
from kubexpu.model.readings import SAMPLE_SECONDS, Holding
from kubexpu.model.request import Policy, Priority
from kubexpu.vendors.sensors import Measurement

LIMITER = HERE.parents[1] / "native/limiter"
MS, SECOND = 10**6, 10**9
EXTREMES = [0, 1, -1, 2**31, 2**62, 2**63 - 1, -(2**63)]
WORDS = [b"\0", b"\xff", *(struct.pack("=q", each) for each in EXTREMES)]
ODD_FILES = {
    "none": lambda path: None,
    "pipe": os.mkfifo,
    "directory": os.mkdir,
    "loop": lambda path: path.symlink_to(path),
}
TALLY_OFFSET = 129 * 4096
HOLDING, WITHIN_SHARE = 2, 2


def spoilt(sound):
    """Sound content as it is, with slips, or cut short; or noise."""
    cut = st.builds(lambda content, end: content[:end], sound, st.integers(0, 200))
    return sound | sound.flatmap(lambda it: slips(it[:200], WORDS)) | cut | st.binary(max_size=200)


def tenant(name, share):
    return Tenant(
        **dict.fromkeys(("reference", "namespace", "pod", "pod_uid", "container"), name),
        ordinal=0,
        position=0,
        memory_limit_bytes=1,
        share=share,
        holding=Holding.SLICE,
        policy=Policy.FIXED_SHARE,
        priority=Priority.LOW,
        is_limited=True,
        is_init=False,
    )


def test_any_usage_file_gives_credible_metrics_and_spares_a_timed_neighbours(fuzz, tmp_path):
    counts = st.sampled_from([*EXTREMES, SECOND, 60 * SECOND])
    sound = st.builds(struct.Struct("=8s56x4q").pack, st.just(b"kbxputa1"), *[counts] * 4)
    usage = tmp_path / "usage"

    @fuzz(
        st.lists(st.none() | spoilt(sound), min_size=2, max_size=4),
        st.sampled_from([None, 0.3, 1]),
        st.sampled_from([{}, {"utilization_ratio": 0}, {"utilization_ratio": 0.9}]),
        examples=30,
    )
    def _(contents, share, figures):
        accounts = Accounts()
        for turn, content in enumerate(contents, 1):
            with usage.open("wb") as file:
                if content is not None:
                    os.pwrite(file.fileno(), content, TALLY_OFFSET)
            now = turn * SAMPLE_SECONDS
            sample = Sample(
                time=now,
                measurement=Measurement(figures=figures, supported=frozenset(figures)),
                tenants=[tenant("liar", share), tenant("honest", 0.5)],
                tallies={"liar": read_tally(str(usage), 0), "honest": Tally(0, 0, now / 4)},
                processes=None,
            )
            accounts.enter(sample)
            use = accounts.by_claim["liar"].use
            assert 0 <= (use.compute_ratio or 0) <= 1
            assert 0 <= (use.compute_seconds or 0) <= now
            assert 0 <= (use.throttled_seconds or 0) <= now
            assert 0 <= (use.refusals or 0) <= now * 10**8
        assert accounts.by_claim["honest"].use.compute_ratio == 0.25

        page, metric = Page(), AGENT_METRICS[0]
        values = {name: getattr(use, name) or 0 for name in use.__struct_fields__}
        for name, value in values.items():
            page.add(metric, labels(figure=name), value)
        parsed = ParsedPage(page.encode().decode()).samples
        assert {each.labels["figure"]: each.value for each in parsed} == values


def test_no_tenant_is_said_to_use_more_than_the_whole_chip():
    assert divide(None, {"a": Evidence(True, 1, 1)}, has_strangers=False) == {"a": 1}


@pytest.mark.parametrize("kind", ODD_FILES)
def test_what_is_no_usage_file_has_no_totals(kind, tmp_path):
    ODD_FILES[kind](tmp_path / "usage")
    assert read_tally(str(tmp_path / "usage"), 0) is None


def test_a_lease_on_a_usage_file_does_not_hold_the_agent(tmp_path, lease):
    (usage := tmp_path / "usage").touch()
    assert read_tally(str(usage), 0) is UNUSED
    lease(usage)
    assert read_tally(str(usage), 0) is None


class Sight(NamedTuple):
    rivals: int
    waits_at_first: bool
    waits_after_two_seconds: bool
    charged_of_a_ms: int


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("sanitized") / "neighbours_echo"
    sources = (LIMITER / f"compute/{name}.c" for name in ("board", "neighbours", "pace", "turns"))
    command = ["cc", *FLAGS, f"-I{LIMITER}", "-o", path, HERE / "neighbours_echo.c", *sources]
    subprocess.run(command, check=True)
    return path


NOW = 1000 * SECOND


@pytest.fixture
def look(program, tmp_path):
    """A limiter that lives through the test, beside an honest neighbour that holds the chip."""
    (tmp_path / "chip-0").mkdir()
    move_in(tmp_path, "honest").write_bytes(board([(NOW, NOW, 0, 0, HOLDING, WITHIN_SHARE, 0, 0)]))
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(program, cwd=tmp_path, env=SANITIZERS, text=True, **pipes) as limiter:

        def once(now=NOW):
            print(now, file=limiter.stdin, flush=True)
            line = limiter.stdout.readline()
            assert line, f"it ended with {limiter.wait()}"
            return Sight(*map(int, line.split()))

        yield once


def move_in(directory, name):
    terms = "kubexpu-terms 1\ncore_percent 30\npolicy fixed-share\npriority low\nend\n"
    (directory / f"chip-0/{name}.terms").write_text(terms)
    return directory / f"chip-0/{name}.turns"


def board(notices, count=1):
    packed = (struct.pack("=4q8x4I8x", *each) for each in notices)
    return struct.pack("=8s4xI48x", b"kbxputu1", count) + b"".join(packed)


def test_any_board_leaves_a_neighbours_wait_and_charge_bounded(fuzz, look, tmp_path):
    moments = st.sampled_from([*EXTREMES, NOW - MS, NOW + MS])
    words = st.sampled_from([0, 1, 2, 3, 1000, 2**31, 2**32 - 1])
    fresh, valid = st.just(NOW) | moments, st.integers(0, 2) | words
    notices = st.lists(st.tuples(fresh, *[moments] * 3, valid, valid, words, words), max_size=3)
    crowds = st.builds(lambda some, times: some * times, notices, st.sampled_from([1, 255]))
    (turns := move_in(tmp_path, "liar")).touch()
    assert look() == (1, True, False, MS)

    @fuzz(spoilt(st.builds(board, crowds, words)), examples=40)
    def _(content):
        turns.write_bytes(content)
        sight = look()
        assert 1 <= sight.rivals <= 128
        assert not sight.waits_after_two_seconds
        assert 0 < sight.charged_of_a_ms <= MS

    turns.write_bytes(b"")
    assert look() == (1, True, False, MS)


def test_a_neighbour_whose_files_are_odd_or_leased_is_passed_over(look, lease, tmp_path):
    spoilers = ODD_FILES | {"leased": lambda path: (path.touch(), lease(path))}
    for (kind, spoil), suffix in itertools.product(spoilers.items(), (".terms", ".turns")):
        (turns := move_in(tmp_path, f"{kind}-{suffix[1:]}")).touch()
        turns.with_suffix(suffix).unlink()
        spoil(turns.with_suffix(suffix))
    assert look() == (1, True, False, MS)
