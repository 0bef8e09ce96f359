import contextlib
import os
import resource
import signal
from multiprocessing import get_context

from simcard.rig import GIB, MIB, background, in_child, isolated, wait_until
from simcard.runtimes import allocate

from kubexpu.sandbox import cards


@isolated
def test_the_chip_charges_a_context_and_whole_pages(host, runtime):
    card = runtime(host)
    overhead = host.server.silicon.context_mib * MIB
    assert [(each.pid, each.memory_bytes) for each in host.processes()] == [(os.getpid(), overhead)]

    large = allocate(card, 4 * MIB + 1)
    small = [allocate(card, 1000) for _ in range(100)]
    assert host.processes()[0].memory_bytes == overhead + 6 * MIB + 2 * MIB

    assert [card.free(address) for address in (large, *small)] == [0] * 101
    assert card.free(large) != 0
    (account,) = host.processes()
    assert (account.memory_bytes, account.peak_memory_bytes) == (overhead, overhead + 8 * MIB)


@isolated
def test_one_small_allocation_keeps_its_whole_page(host, runtime):
    card = runtime(host)
    overhead = host.processes()[0].memory_bytes
    held = [allocate(card, MIB // 2 - 512) for _ in range(12)]
    assert len({address // (2 * MIB) for address in held}) == 3
    for address in set(held) - set(held[::4]):
        assert card.free(address) == 0
    assert host.processes()[0].memory_bytes == overhead + 6 * MIB


@isolated
def test_a_full_chip_refuses_with_the_vendors_code_and_costs_the_host_nothing(host, runtime):
    card = runtime(host)
    free, total = card.memory_info()
    assert free < total < host.server.chips[0].memory_mib * MIB
    resident_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    assert card.try_allocate(free + 1)[0] == card.out_of_memory
    assert card.try_allocate(1 << 63)[0] == card.out_of_memory
    allocate(card, free - free % (2 * MIB))
    assert card.try_allocate(2 * MIB)[0] == card.out_of_memory
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - resident_kib < 10_000


@isolated
def test_closing_the_device_frees_everything(host, runtime):
    card = runtime(host)
    for size in (GIB, 100):
        allocate(card, size)
    card.close()
    assert host.processes() == []
    assert card.try_allocate(MIB)[0] != 0


@isolated
def test_a_killed_process_gives_its_memory_back_at_once(host, runtime):
    card = runtime(host)
    with background(lambda: allocate(runtime(host), 50 * GIB)):
        assert card.try_allocate(50 * GIB)[0] == card.out_of_memory
    assert card.try_allocate(50 * GIB)[0] == 0


def test_a_forked_child_does_not_keep_its_dead_parents_memory(host, runtime):
    read_end, write_end = os.pipe()

    def allocate_and_fork():
        allocate(runtime(host), GIB)
        if os.fork() == 0:
            os.close(write_end)
            os.read(read_end, 1)
            os._exit(0)

    try:
        in_child(allocate_and_fork)
        assert host.processes() == []
    finally:
        os.close(write_end)
        os.close(read_end)


@isolated
def test_racing_processes_never_get_the_same_memory(host, runtime):
    card, forks = runtime(host), get_context("fork")
    barrier, granted = forks.Barrier(5), forks.SimpleQueue()

    def race(own):
        barrier.wait()
        granted.put(sum(1 for _ in iter(lambda: own.try_allocate(8 * MIB)[0], own.out_of_memory)))

    with contextlib.ExitStack() as racers:
        for _ in range(4):
            racers.enter_context(background(lambda: runtime(host), then=race))
        free, _ = card.memory_info()
        barrier.wait()
        assert sum(granted.get() for _ in range(4)) == free // (8 * MIB)


@isolated
def test_tenants_frozen_or_killed_in_mid_call_hold_nobody_up(host, runtime):
    card = runtime(host)
    idle = card.memory_info()

    def churn(own):
        while True:
            own.free(allocate(own, GIB))

    for _ in range(10):
        with background(lambda: runtime(host), then=churn) as (pid, _):
            wait_until(lambda: any(each.peak_memory_bytes > GIB for each in host.processes()))
            os.kill(pid, signal.SIGSTOP)
            assert card.free(allocate(card, 2 * MIB)) == 0
        assert card.memory_info() == idle


@isolated
def test_a_lost_chip_fails_its_tenants_calls(host, runtime):
    card = runtime(host)
    cards.inject_fault(host.state, 0, "lost")
    assert card.try_allocate(MIB)[0] in (719, 507010)
