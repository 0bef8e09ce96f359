"""Runs with one state directory."""

import os
import re
import select
import sys
from collections import Counter

import pytest

ALL_CARDS = "--simulate 2080ti --cards 4"


def granted(process):
    """The chip index in a run's first grant, or None if it was refused."""
    for line in process.stderr:
        if match := re.search(r"index (\d+)", line):
            return int(match[1])
    return None


def test_slices_go_to_the_fullest_card_with_room(runs):
    sizes = ("40Gi", "30Gi", "20Gi", "10Gi")
    assert [granted(runs.hold(f"--simulate 910b --memory {size}")) for size in sizes] == [
        0,
        1,
        0,
        1,
    ]


def test_runs_started_at_once_never_promise_memory_twice(runs):
    processes = [runs.start("--simulate 2080ti --memory 4Gi", "cat") for _ in range(10)]
    assert Counter(map(granted, processes)) == {0: 2, 1: 2, 2: 2, 3: 2, None: 2}


def test_a_refusal_tells_what_is_left(runs):
    runs.hold("--simulate 910b --cards 8 --memory 50Gi --cores 30")
    result = runs.run("--simulate 910b --memory 11Gi", "true")
    assert result.returncode == 1
    assert "needs 11 GiB" in result.stderr
    assert "10 GiB and 70% free" in result.stderr


def test_a_killed_run_leaves_nothing_booked(runs):
    holder = runs.hold(ALL_CARDS)
    assert runs.run(ALL_CARDS, "true").returncode == 1
    holder.kill()
    holder.wait()
    assert runs.run(ALL_CARDS, "true").returncode == 0
    assert len(list((runs.state / "bookings").iterdir())) == 1


@pytest.mark.parametrize(
    ("caller", "child"),
    [
        ("user", "close_fds=True, env={}"),
        ("no-namespaces", "close_fds=True"),
        ("no-namespaces", "close_fds=False, env={}"),
    ],
)
def test_a_booking_lasts_as_long_as_a_child_that_outlives_the_command(runs, caller, child):
    script = f"import subprocess; print(subprocess.Popen('/bin/cat', {child}).pid)"
    parent = runs.start(ALL_CARDS, sys.executable, "-c", script, caller=caller)
    orphan = os.pidfd_open(int(parent.stdout.readline()))
    parent.wait()
    assert runs.run(ALL_CARDS, "true").returncode == 1
    parent.stdin.close()
    select.select([orphan], [], [])
    os.close(orphan)
    assert runs.run(ALL_CARDS, "true").returncode == 0
