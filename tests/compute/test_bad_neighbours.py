import os
import random
import signal
import struct
import threading
import time

from compute.scenes import at_work, outside, shares_of

from benchmarks._tenants import Load, Tenant
from kubexpu.model.request import Priority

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


def keep_spoiling(boards, done):
    generator = random.Random(0)
    while not done.wait(0.005):
        for spoil, board in boards.items():
            spoil(board, generator)


def test_no_neighbour_can_stall_a_tenant(one_server):
    # It outranks the tenant and is nearly always within its share, so it is stopped in its turn.
    bully = Tenant(90, Load(5000), priority=Priority.HIGH)
    spoilers = {"scribbles": scribble, "truncates": truncate, "lies": claim_the_chip}
    scenes = {name: [Tenant(40, Load(10_000)), bully] for name in ("frozen", "killed", *spoilers)}

    with at_work(one_server, scenes) as hosted:
        for name, (_, neighbour) in hosted.items():
            neighbour.processes[0].send_signal(
                signal.SIGSTOP if name == "frozen" else signal.SIGKILL
            )
        boards = {
            spoil: os.open(hosted[name][1].directory / "turns-0", os.O_RDWR)
            for name, spoil in spoilers.items()
        }
        done = threading.Event()
        spoiler = threading.Thread(target=keep_spoiling, args=(boards, done))
        spoiler.start()
        try:
            shares = shares_of(one_server, {name: both[:1] for name, both in hosted.items()})
        finally:
            done.set()
            spoiler.join()
            for board in boards.values():
                os.close(board)

    assert outside(shares, {name: [(25, 50)] for name in scenes}) == {}


def test_a_tenant_recovers_from_a_scribble_on_its_own_board(one_server):
    with at_work(one_server, {"alone": [Tenant(40, Load(10_000))]}) as hosted:
        with (hosted["alone"][0].directory / "turns-0").open("r+b") as board:
            board.write(random.Random(0).randbytes(BOARD_BYTES))
        assert outside(shares_of(one_server, hosted), {"alone": [(25, 50)]}) == {}
