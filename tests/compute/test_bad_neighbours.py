import contextlib
import os
import random
import signal
import struct
import threading
import time

import pytest
from cluster.harness import eventually
from compute.scenes import at_work, outside, shares_of

from benchmarks._tenants import Load, Tenant
from kubexpu.model.request import Policy, Priority

BOARD_BYTES = 16384
HOLDING, WITHIN_SHARE = 2, 2


def scribble(board, generator):
    # The format and the count are left valid, so that the rest is read.
    os.pwrite(board, b"kbxputu1" + generator.randbytes(BOARD_BYTES - 8), 0)


def truncate(board, generator):
    os.ftruncate(board, generator.choice([0, 7, 100]))


def claim_the_chip(board, _):
    now = time.monotonic_ns()
    header = struct.pack("<8sII48x", b"kbxputu1", 0, 1)
    notice = struct.pack("<4qQ4I8x", now, now, 0, 0, 1, HOLDING, WITHIN_SHARE, 0, 0)
    os.pwrite(board, header + notice, 0)


@contextlib.contextmanager
def spoiling(tenant, spoil):
    """Kills the tenant's process and keeps writing to its board in its place."""
    tenant.processes[0].kill()
    board, done = os.open(tenant.directory / "turns-0", os.O_RDWR), threading.Event()

    def keep_spoiling():
        generator = random.Random(0)
        while not done.wait(0.005):
            spoil(board, generator)

    spoiler = threading.Thread(target=keep_spoiling)
    spoiler.start()
    try:
        yield
    finally:
        done.set()
        spoiler.join()
        os.close(board)


def test_no_neighbour_can_stall_a_tenant(one_server):
    # It outranks the tenant and is nearly always within its share, so it is stopped in its turn.
    bully = Tenant(90, Load(5000), priority=Priority.HIGH)
    spoilers = {"scribbles": scribble, "truncates": truncate, "lies": claim_the_chip}
    scenes = {name: [Tenant(40, Load(10_000)), bully] for name in ("frozen", "killed", *spoilers)}

    with at_work(one_server, scenes) as hosted, contextlib.ExitStack() as stack:
        hosted["frozen"][1].processes[0].send_signal(signal.SIGSTOP)
        hosted["killed"][1].processes[0].kill()
        for name, spoil in spoilers.items():
            stack.enter_context(spoiling(hosted[name][1], spoil))
        shares = shares_of(one_server, {name: both[:1] for name, both in hosted.items()})

    assert outside(shares, {name: [(25, 50)] for name in scenes}) == {}


def test_a_liar_stalls_no_tenant_that_lacks_a_floor(one_server):
    victims = {
        "cores 0": Tenant(0, Load(10_000)),
        "best-effort": Tenant(20, Load(10_000), Policy.BEST_EFFORT),
        "elastic": Tenant(20, Load(10_000), Policy.ELASTIC),
    }
    scenes = {name: [victim, Tenant(5, Load(5000))] for name, victim in victims.items()}
    with at_work(one_server, scenes) as hosted, contextlib.ExitStack() as stack:
        for _, liar in hosted.values():
            stack.enter_context(spoiling(liar, claim_the_chip))
        measured = {name: both[:1] for name, both in hosted.items()}
        shares_of(one_server, measured)  # It is believed for a second.
        shares = shares_of(one_server, measured)
    assert outside(shares, {name: [(50, 101)] for name in scenes}) == {}


def test_a_lease_on_a_board_holds_up_only_a_tenant_that_has_yet_to_launch(one_server, lease):
    def share():
        return one_server.shares(tenants, 0.3)[0][0]

    with one_server.hosting([Tenant(40, Load(10_000))]) as tenants:
        board = tenants[0].directory / "turns-0"
        let_go = lease(board)
        tenants[0].go()
        assert share() == 0
        let_go()
        eventually(share)
        with pytest.raises(BlockingIOError):
            lease(board)


def test_a_tenant_recovers_from_a_scribble_on_its_own_board(one_server):
    with at_work(one_server, {"alone": [Tenant(40, Load(10_000))]}) as hosted:
        with (hosted["alone"][0].directory / "turns-0").open("r+b") as board:
            board.write(random.Random(0).randbytes(BOARD_BYTES))
        assert outside(shares_of(one_server, hosted), {"alone": [(25, 50)]}) == {}
