"""Kernels, streams and events. The chip's clock is exact, so nothing here depends on load."""

import ctypes
import time
from ctypes import byref, c_uint, c_uint64

import pytest
from simcard.rig import GIB, HOUR, MILLISECOND, background, isolated, scratch, wait_until

from kubexpu.sandbox import cards

GLOBAL, RELAXED = 0, 2


def busy_ns(host):
    return host.processes()[0].busy_ns


def capture(card, stream, record):
    graph = c_uint64()
    assert card.begin_capture(stream, GLOBAL) == 0
    record()
    assert card.end_capture(stream, byref(graph)) == 0
    return graph.value


@isolated
def test_a_kernel_is_as_long_as_its_first_argument_says(host, runtime):
    card, started = runtime(host), time.monotonic_ns()
    for duration in (3 * MILLISECOND, 50_000, 1):
        card.launch(duration)
    assert card.synchronize(0) == 0
    assert time.monotonic_ns() - started > busy_ns(host) == 3 * MILLISECOND + 50_001


@isolated
def test_launches_return_at_once_and_streams_overlap(host, runtime):
    card = runtime(host)
    slow, quick = card.stream(), card.stream()
    card.launch(HOUR, slow)
    card.launch(MILLISECOND, quick)
    assert card.synchronize(quick) == 0
    assert (card.is_busy(slow), card.is_busy(quick)) == (True, False)

    event = card.event()
    assert (card.record(event, slow), card.wait_event(quick, event)) == (0, 0)
    assert card.is_busy(quick)


@isolated
def test_waiting_sleeps(host, runtime):
    card, used = runtime(host), time.process_time()
    card.launch(200 * MILLISECOND)
    assert card.synchronize(0) == 0
    assert time.process_time() - used < 0.1


@isolated
def test_a_full_queue_holds_the_next_launch(host, runtime):
    card = runtime(host)
    card.launch(50 * MILLISECOND)
    for _ in range(1024):
        card.launch(1)
    assert busy_ns(host) >= 50 * MILLISECOND


def test_busy_processes_get_equal_time_and_fill_the_chip(host, runtime):
    def work():
        runtime(host).launch(HOUR)

    with background(work), background(work), background(work):
        before = cards.accounts(host.state)[0]
        wait_until(lambda: busy_ns(host) > before.processes[0].busy_ns + 20 * MILLISECOND)
        after = cards.accounts(host.state)[0]
    gains = [b.busy_ns - a.busy_ns for a, b in zip(before.processes, after.processes, strict=True)]
    assert sum(gains) == after.sampled_ns - before.sampled_ns
    assert max(gains) - min(gains) <= 2 * MILLISECOND


@isolated
def test_events_report_wall_time_with_the_neighbours_slices(host, runtime):
    card = runtime(host)
    start, end = card.event(), card.event()

    def time_kernel():
        # Unless all three are queued behind a kernel that still runs, the host's delays count too.
        while True:
            card.launch(20 * MILLISECOND)
            card.record(start, 0)
            card.launch(20 * MILLISECOND)
            card.record(end, 0)
            in_time = not card.is_done(start)
            assert card.synchronize(0) == 0
            if in_time:
                return card.elapsed_ms(start, end)

    assert time_kernel() == pytest.approx(20)
    with background(lambda: runtime(host).launch(HOUR)):
        assert time_kernel() == pytest.approx(40, abs=2)


@isolated
def test_too_many_unfinished_events_hold_the_next_record(host, runtime):
    card = runtime(host)
    events = [card.event() for _ in range(1025)]
    card.launch(50 * MILLISECOND)
    assert {card.record(event, 0) for event in events} == {0}
    assert busy_ns(host) == 50 * MILLISECOND


@isolated
def test_host_functions_run_in_order_after_earlier_kernels(host, runtime):
    card, seen, started = runtime(host), [], time.monotonic_ns()
    note = ctypes.CFUNCTYPE(None, c_uint64)(lambda tag: seen.append((tag, time.monotonic_ns())))
    card.launch(10 * MILLISECOND)
    assert [card.call_back(0, note, tag) for tag in range(3)] == [0, 0, 0]
    assert card.synchronize(0) == 0
    assert [tag for tag, _ in seen] == [0, 1, 2]
    assert seen[0][1] - started >= 10 * MILLISECOND


@isolated
def test_a_graph_runs_nothing_until_launched_and_takes_its_longest_path(host, runtime):
    card = runtime(host)
    main, side, event = card.stream(), card.stream(), card.event()

    def fork_and_join():
        card.launch(1000, main)
        assert (card.record(event, main), card.wait_event(side, event)) == (0, 0)
        card.launch(200, main)
        card.launch(500, side)
        assert (card.record(event, side), card.wait_event(main, event)) == (0, 0)
        card.launch(30, main)

    graph = capture(card, main, fork_and_join)
    assert busy_ns(host) == 0
    card.replay(graph, main)
    card.replay(graph, main)
    assert card.synchronize(main) == 0
    assert busy_ns(host) == 2 * 1530


@isolated
def test_what_ruins_a_capture(host, runtime):
    card = runtime(host)
    stream, side, event = card.stream(), card.stream(), card.event()

    assert card.begin_capture(stream, RELAXED) == 0
    assert card.synchronize(stream) == card.sync_in_capture
    assert card.end_capture(stream, scratch()) == card.capture_invalidated

    assert card.begin_capture(stream, GLOBAL) == 0
    assert card.try_allocate(GIB)[0] == card.unsafe_in_capture
    assert card.end_capture(stream, scratch()) == card.capture_invalidated

    assert card.begin_capture(stream, GLOBAL) == 0
    assert (card.record(event, stream), card.wait_event(side, event)) == (0, 0)
    card.launch(1, side)
    assert card.end_capture(stream, scratch()) == card.unjoined


@isolated
def test_a_relaxed_thread_may_allocate_during_a_capture(host, runtime):
    card, mode = runtime(host), c_uint(RELAXED)
    assert (card.exchange_capture_mode(byref(mode)), mode.value) == (0, GLOBAL)
    statuses = []
    capture(card, card.stream(), lambda: statuses.append(card.try_allocate(GIB)[0]))
    assert statuses == [0]
