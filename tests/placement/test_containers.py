from builders import GIB, PAIRS, inventory, node, pod, sliced, whole
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from kubexpu.model.assignment import booking_of, chips_by_id
from kubexpu.model.request import Role
from kubexpu.placement.containers import assign_chips
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.nodes import Placement, place
from kubexpu.placement.refusal import Refusal


def assign(*requests, chips=8):
    return assign_chips(requests, [inventory(chips)], {})


def test_an_init_container_runs_on_its_successors_chips():
    assignment = assign(whole(3, "init", role=Role.INIT), whole(1, "a"), whole(1, "b"))
    assert assignment == {"init": ("c0", "c1", "c2"), "a": ("c0",), "b": ("c1",)}


def test_a_sidecar_keeps_its_chip_while_later_init_containers_run():
    sidecar, init = whole(1, "sidecar", role=Role.SIDECAR), whole(1, "init", role=Role.INIT)
    assert isinstance(assign(sidecar, init, chips=1), Refusal)
    assert assign(init, sidecar, chips=1) == {"init": ("c0",), "sidecar": ("c0",)}


def test_a_pod_books_the_peak_of_what_runs_together():
    requests = (
        sliced(5, name="sidecar", role=Role.SIDECAR),
        sliced(40, name="init", role=Role.INIT),
        sliced(10, 30, name="a"),
        sliced(20, 20, name="b"),
    )
    booking = booking_of(requests, assign(*requests, chips=1), chips_by_id([inventory()]))
    assert list(booking) == ["c0"]
    used = booking["c0"]
    assert (used.memory_mib, used.core_percent, used.slices) == (45 * GIB, 50, 3)


def test_a_slice_never_follows_a_whole_init_container_onto_its_chip():
    assert assign(whole(1, "init", role=Role.INIT), sliced()) == {"init": ("c1",), "main": ("c0",)}


def test_a_slice_never_follows_a_time_slice_onto_its_chip():
    init = sliced(None, name="init", role=Role.INIT, time_sliced=True)
    assert assign(init, sliced()) == {"init": ("c1",), "main": ("c0",)}


containers = st.builds(
    replace,
    st.one_of(
        st.builds(whole, st.sampled_from([1, 2, 4])),
        st.builds(
            sliced, st.integers(1, 60), st.sampled_from([0, 5, 50, 100]), cards=st.integers(1, 2)
        ),
    ),
    role=st.sampled_from([Role.APP, Role.APP, Role.SIDECAR, Role.INIT]),
)


@given(st.lists(st.one_of(st.lists(containers, min_size=1, max_size=3), st.integers(0, 9))))
def test_no_order_of_arrivals_and_departures_overbooks_a_chip(steps):
    server, running = node(chips=4, topology=PAIRS), []
    for step in steps:
        if isinstance(step, int):
            del running[step : step + 1]
            continue
        ordered = sorted(step, key=lambda request: request.role is Role.APP)
        new = pod(*(replace(each, container=f"k{n}") for n, each in enumerate(ordered)))
        if isinstance(outcome := place(new, [NodeLoad(server, running)]), Placement):
            running.append(replace(new, assignment=outcome.assignment))
        # Summed afresh, with every pod at its first stage, then at its second, and so on.
        for stage in range(4):
            tenants = {f"c{n}": [] for n in range(4)}
            for each in running:
                for request in running_at(each.requests, stage):
                    chip_ids = each.assignment[request.container]
                    assert len(set(chip_ids)) == request.cards
                    for chip_id in chip_ids:
                        tenants[chip_id].append(request)
            for on_chip in tenants.values():
                assert sum(request.memory_mib or 60 * GIB for request in on_chip) <= 60 * GIB
                assert sum(request.core_percent for request in on_chip) <= 100
                assert len(on_chip) <= 1 or all(each.core_percent < 100 for each in on_chip)


def running_at(requests, stage):
    if stage < len(requests) and requests[stage].role is Role.INIT:
        return [each for each in requests[:stage] if each.role is Role.SIDECAR] + [requests[stage]]
    return [each for each in requests if each.role is not Role.INIT]
