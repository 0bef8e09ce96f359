import base64
import json

import pytest
from builders import sliced
from msgspec.structs import replace

from kubexpu.agent.table_places import MOST_MEMBERS_IN_A_CONFIG_MAP
from kubexpu.agent.tables import text_for
from kubexpu.kube.ascend_marks import CONFIGURATION, chosen_marks, given_marks
from kubexpu.kube.rank_tables import CONFIG_MAP_BYTES, read_table, table_object, table_of
from kubexpu.model.frameworks import line_up
from kubexpu.model.rank_table import INITIALIZING, encode_table, seats_of
from launch.gangs import member, nodes, server


def seats(placed, waiting=(), **more):
    lineup = line_up(placed, waiting)
    return lineup and seats_of(lineup.workers, nodes(**more))


def table(*placed, **more):
    return json.loads(encode_table(seats(placed, **more)))


def test_version_1_0_numbers_the_chips_by_rank_and_then_by_physical_id():
    assert table(member(1, [3]), member(2, []), member(0, [10, 2])) == {
        "status": "completed",
        "version": "1.0",
        "server_count": "2",
        "server_list": [
            {
                "server_id": "host-0",
                "host_ip": "host-0",
                "container_ip": "pod-0",
                "device": [
                    {"device_id": "2", "device_ip": "10.0.0.2", "rank_id": "0"},
                    {"device_id": "10", "device_ip": "10.0.0.10", "rank_id": "1"},
                ],
            },
            {
                "server_id": "host-1",
                "host_ip": "host-1",
                "container_ip": "pod-1",
                "device": [{"device_id": "3", "device_ip": "10.0.1.3", "rank_id": "2"}],
            },
        ],
    }


@pytest.mark.parametrize(
    ("blocks", "real", "expected"),
    [
        ((0, 0, 1, 1), (7, 7, 7, 7), ["01", "23"]),
        ((None,) * 4, (7, 7, 7, 7), ["0123"]),
        ((None,) * 4, (9, 9, 9, 4), ["012", "3"]),
    ],
)
def test_version_1_2_lists_logical_super_pods(blocks, real, expected):
    members = [member(rank, of=4, block=block) for rank, block in enumerate(blocks)]
    found = table(*members, super_pod=real.__getitem__)
    assert found["version"] == "1.2"
    assert found["server_list"][1]["device"][1]["super_device_id"] == str(2**22 + 1)
    assert found["super_pod_list"] == [
        {"super_pod_id": str(number), "server_list": [{"server_id": f"host-{n}"} for n in ranks]}
        for number, ranks in enumerate(expected)
    ]


def test_members_on_one_node_have_ids_of_their_own():
    servers = table(member(0), member(1, [2, 3], on=0))["server_list"]
    assert [each["server_id"] for each in servers] == ["host-0", "host-0-1"]


NOT_WHOLE = {
    "a member is lost": ([member(0)], []),
    "one is lost, and a helper is no stand-in": ([member(0), member(2, [])], []),
    "a late one waits": ([member(0), member(1)], [member(2)]),
    "a replacement knew of fewer": ([member(0, of=3), member(1, of=2)], []),
    "chips are only chosen": ([member(0), member(1, chips_given=False)], []),
    "a pod has no address": ([member(0), member(1, pod_ip=None)], []),
    "a node lacks a chip": ([member(0), member(1, [1, 16])], []),
}


@pytest.mark.parametrize(("placed", "waiting"), NOT_WHOLE.values(), ids=NOT_WHOLE)
def test_there_is_no_table_while(placed, waiting):
    assert seats(placed, waiting) is None


def test_slices_get_no_table_and_no_annotations():
    members = [member(rank, [0], request=sliced()) for rank in (0, 1)]
    assert seats(members) == []
    assert chosen_marks(members[0]) == {}


def test_an_agent_does_not_hand_out_the_table_of_an_earlier_start():
    first, second = member(0), member(1)
    stored = table_of(seats([first, second]))
    assert json.loads(text_for([first, second], stored))["status"] == "completed"
    assert text_for([first], None) == INITIALIZING
    assert text_for([first, replace(second, uid="replacement")], stored) == INITIALIZING
    assert text_for([member(0, [4, 5])], stored) == INITIALIZING


def test_1024_pods_reach_an_agent_in_one_config_map():
    members = [member(rank, range(16), of=1024, block=rank // 16) for rank in range(1024)]
    item = table_object("gang", table_of(seats(members, super_pod=lambda number: number // 32)))
    (packed,) = item["binaryData"].values()
    text = text_for([members[1000]], read_table(item))
    assert len(base64.b64decode(packed)) < CONFIG_MAP_BYTES / 4 < CONFIG_MAP_BYTES < len(text)
    found = json.loads(text)
    ranks = [int(device["rank_id"]) for each in found["server_list"] for device in each["device"]]
    assert ranks == list(range(16 * 1024))
    assert (found["server_count"], len(found["super_pod_list"])) == ("1024", 64)


def test_a_table_that_is_left_to_a_jobs_own_config_map_fits_it():
    longest = ":".join(["ffff"] * 8)
    (seat,) = seats([member(0, range(16), of=1)], super_pod=lambda _: 0)
    chips = tuple(replace(chip, address=longest, super_device_id=2**32) for chip in seat.chips)
    seat = replace(seat, chips=chips, host_ip=longest, pod_ip=longest)
    assert len(encode_table([seat] * MOST_MEMBERS_IN_A_CONFIG_MAP)) < CONFIG_MAP_BYTES


def test_the_binding_names_the_chips_and_keeps_an_operators_rank():
    pod = member(1, [10, 2])
    chips = dict.fromkeys(
        ("huawei.com/Ascend910", "huawei.com/AscendReal"), "Ascend910-2,Ascend910-10"
    )
    assert chosen_marks(pod) == chips | {"hccl/rankIndex": "1"}
    assert chosen_marks(replace(pod, gang=replace(pod.gang, wanted_rank=0))) == chips


@pytest.mark.parametrize(("super_pod", "more"), [(None, {}), (5, {"super_device_id": "3"})])
def test_the_configuration_has_the_types_that_ascend_operator_decodes(super_pod, more):
    marks = given_marks(member(0, [3]), "192.0.2.1", server(0, super_pod=super_pod))
    assert json.loads(marks[CONFIGURATION]) == {
        "pod_name": "train-0",
        "server_id": "192.0.2.1",
        "host_ip": "192.0.2.1",
        "super_pod_id": super_pod or -1,
        "devices": [{"device_id": "3", "device_ip": "10.0.0.3", **more}],
    }
