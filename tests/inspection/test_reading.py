import gzip
import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspection.tables import BRIDGED_PAIRS, MAPPING, ONE_CHIP_CARDS, PAIRED_DIES, PASTES, matrix
from kubexpu.errors import KubexpuError
from kubexpu.host.inspect.capture import read_capture
from kubexpu.host.inspect.drawing import draw
from kubexpu.host.pasted import clean

TABLES = (PAIRED_DIES, ONE_CHIP_CARDS, MAPPING, BRIDGED_PAIRS)


def values(rows):
    return [tuple(row.values()) for row in rows]


def test_paired_dies(read):
    found = read(PAIRED_DIES)
    assert (found["version"], found["tool_version"], found["notes"]) == ("25.0.rc1.1", "2.1.0", [])
    assert values(found["chips"]) == [
        (3, 0, "Ascend910", "OK", "0000:1A:00.0", 12345, 65536, 12, 41, 150.5),
        (3, 1, "Ascend910", "Critical", "0000:1B:00.0", 300, 65536, 0, 97, None),
    ]
    assert values(found["processes"]) == [(3, 0, 4711, 12000), (3, 1, 4712, 110)]


def test_a_layout_without_a_chip_column(read):
    found = read(ONE_CHIP_CARDS)
    assert values(found["chips"]) == [
        (5, 0, "Ascend950DT", "UNKNOWN", None, 4000, 98304, 99, 50, 300.0)
    ]
    assert values(found["processes"]) == [(5, 0, 900, 3000)]


def test_columns_are_found_by_their_titles(read):
    found = read(
        "| NPU  Name     | Temp(C)  Fan Speed(rpm)  Power(W) | Health |\n"
        "| Chip  Device  | HBM-Usage(GB)  AI Core(%)  Memory-Usage(MB) | Bus-Id |\n"
        "| 1  Ascend 310 | 44                       9.5      | Alarm  |\n"
        "| 2     9       | 1 / 32  80  7 / 8 | 0000:02:00.0 |\n"
        "| NPU  Chip | Process memory(MB) | Process id in container | Process id |\n"
        "| 1    2    | 640                | 7                       | 8123       |\n"
    )
    assert values(found["chips"]) == [
        (1, 2, "Ascend 310", "Alarm", "0000:02:00.0", 1024, 32768, 80, 44, 9.5)
    ]
    assert values(found["processes"]) == [(1, 2, 8123, 640)]


def test_without_hbm_the_memory_column_counts_and_huge_pages_never_do(read):
    found = read(
        "| NPU Name | Health | Power(W) Temp(C) Hugepages-Usage(page) |\n"
        "| Chip Device | Bus-Id | AICore(%) Memory-Usage(MB) |\n"
        "| 96 310 | OK | NA 60 500 / 500 |\n"
        "| 1 3 | NA | 4 1700/ 44000 |\n"
    )
    assert values(found["chips"]) == [(96, 1, "310", "OK", None, 1700, 44000, 4, 60, None)]


def test_mappings(read):
    assert values(read(MAPPING)["mapping"]) == [
        (8, 0, 0, None, None, "Ascend 310P3"),
        (8, 1, None, None, None, "Mcu"),
    ]
    slots = "NPU ID Slot ID Chip ID Chip Phy-ID Chip Name\n1 7 0 2 Ascend950DT\n"
    assert values(read(slots)["mapping"]) == [(1, 0, None, 2, 7, "Ascend950DT")]


def test_a_mapping_is_never_read_askew(read):
    numbered = "".join(f"{n:6} {line}\n" for n, line in enumerate(MAPPING.splitlines(), 1))
    assert read(numbered) == read(MAPPING)
    found = read(MAPPING + "9 0 two Ascend 310P3\n")
    assert (found["mapping"], len(found["notes"])) == (read(MAPPING)["mapping"], 1)


def test_a_topology(read):
    topology = read(BRIDGED_PAIRS)["topology"]
    assert topology["vendor"] == "nvidia"
    assert topology["devices"][0] == {
        "name": "GPU0",
        "index": 0,
        "cpus": "0-7,16-23",
        "numa": "0",
        "links": {"GPU1": "NV12", "GPU2": "SYS", "GPU3": "SYS"},
        "nics": {"NIC0": "PIX"},
    }


def test_one_paste_may_hold_every_table(read):
    topology = matrix("Phy-ID", 2, lambda *_: "SIO")
    found = read(f"{MAPPING}$ npu-smi info\n{PAIRED_DIES}{topology}")
    assert found == read(PAIRED_DIES) | {
        "mapping": read(MAPPING)["mapping"],
        "topology": read(topology)["topology"],
    }


@pytest.mark.parametrize("paste", PASTES)
def test_however_it_is_pasted(read, paste):
    for table in TABLES:
        assert read(PASTES[paste](table)) == read(table)


def broken(table, width, margin=""):
    lines = table.expandtabs().splitlines()
    parts = (line[at : at + width] for line in lines for at in range(0, len(line), width))
    return "".join(f"{margin}{part}".rstrip() + "\n" for part in parts)


@pytest.mark.parametrize("margin", ["", "    "])
def test_rows_that_a_narrow_terminal_has_broken(margin):
    for width in range(40, 100):
        assert read_capture(broken(PAIRED_DIES, width, margin)) == read_capture(PAIRED_DIES), width


def test_a_broken_topology_is_refused():
    with pytest.raises(KubexpuError, match="line 4 is the end of the row above"):
        read_capture(broken(matrix("GPU", 8, lambda *_: "NV18"), 80))


def test_prose_that_names_gpus_is_no_row(read):
    pasted = f"Xid on GPU1 PCI 3B\nerror at GPU0\n{BRIDGED_PAIRS}GPU0 OOM\nGPU7 OOM\n"
    assert read(pasted) == read(BRIDGED_PAIRS)


def test_a_network_card_may_have_any_name(read):
    device = read(BRIDGED_PAIRS.replace("NIC0", "mlx5_bond"))["topology"]["devices"][0]
    assert (device["nics"], device["cpus"]) == ({"mlx5_bond": "PIX"}, "0-7,16-23")


@pytest.mark.parametrize(
    ("end", "cpus", "numa"),
    [("\t\t1\tN/A", None, None), ("32-63,9", None, None), ("32-63\t1", "32-63", None)],
)
def test_an_affinity_that_is_blank_or_cut_is_not_guessed(read, end, cpus, numa):
    found = read(f"GPU0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\nGPU0\t X \t{end}")
    (device,) = found["topology"]["devices"]
    assert (device["cpus"], device["numa"], len(found["notes"])) == (cpus, numa, 1)


def test_a_paste_that_begins_below_the_header(read):
    found = read(PAIRED_DIES.split("\n", 7)[7])
    assert found["chips"] == read(PAIRED_DIES)["chips"][1:]
    assert found["version"] is None
    assert "the header is missing" in found["notes"][0]
    rows = read(BRIDGED_PAIRS.split("\n", 2)[2])["topology"]["devices"]
    assert rows[3]["links"] == {"GPU0": "SYS", "GPU1": "SYS", "GPU2": "NV12"}


def agrees(part, whole):
    """Whatever `part` says, `whole` says too."""
    if isinstance(part, dict):
        return all(agrees(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return all(any(agrees(each, other) for other in whole) for each in part)
    return part is None or part == whole


@pytest.mark.parametrize("table", [PAIRED_DIES, ONE_CHIP_CARDS], ids=["pairs", "cards"])
def test_no_cut_gives_a_wrong_value(table):
    def facts(text):
        return msgspec.to_builtins(read_capture(text)) | {"notes": []}

    whole, lines = facts(table), table.splitlines()
    cuts = [
        *(table[:end] for end in range(len(table))),
        *("\n".join(lines[start:]) for start in range(len(lines))),
        *("\n".join(line[:width] for line in lines) for width in range(100)),
    ]
    for cut in cuts:
        with suppress(KubexpuError):
            assert agrees(facts(cut), whole), cut


def test_a_cut_topology_is_mended_from_its_other_half(read):
    cut = BRIDGED_PAIRS[: BRIDGED_PAIRS.index("GPU3\tSYS\tSYS\tNV12") + 16]
    found = read(cut)
    assert found["topology"]["devices"][3]["links"]["GPU2"] == "NV12"
    assert found["notes"] == ["line 5 is cut short"]


def test_a_second_capture_is_not_mixed_in(read):
    found = read(PAIRED_DIES * 2)
    assert len(found["chips"]) == 2
    assert found["notes"] == ["line 20: a second `npu-smi info` begins, and is not read"]


@pytest.mark.parametrize(
    ("pasted", "message"),
    [
        (b"\n", "standard input is empty"),
        (b"dcmi module initialize failed. ret is -8005", "kubexpu doctor --log"),
        (matrix("GPU", 2, lambda *_: "OK").encode(), "found no whole row"),
        (matrix("GPU", 2, lambda a, b: "SYS" if a else "PIX").encode(), "GPU1 to GPU0 by SYS"),
        (b"GPU0 GPU1 GPU2\nGPU1 X SYS SYS\n", "line 2: GPU1's own column holds SYS"),
        (matrix("NPU", 129, lambda *_: "SYS").encode(), "128 is the most"),
        (gzip.compress(MAPPING.encode()), "is compressed"),
        (b" " * (4 * 2**20 + 1), "larger than 4 MiB"),
    ],
    ids=range(8),
)
def test_refusals(inspect, pasted, message):
    with pytest.raises(KubexpuError, match=message):
        inspect(pasted)


@given(st.data())
def test_damage_is_read_or_refused(data):
    words = clean(data.draw(st.sampled_from(TABLES))).replace("\t", " ").split(" ")
    junk = st.sampled_from(["", "|", "\n", "X", "/", "GPU9", "9" * 30, "...", "NPU", "(", "²"])
    for _ in range(data.draw(st.integers(1, 12))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(junk)
    with suppress(KubexpuError):
        assert list(draw(read_capture(" ".join(words))))


def test_every_outside_sample(read, shared):
    samples = [*shared.glob("samples/npu-smi/*.txt"), *shared.glob("samples/nvidia-topo/*.txt")]
    assert samples
    for sample in samples:
        found = read(sample.read_bytes())
        if (labels := sample.with_suffix(".expected.json")).exists():
            expected = json.loads(labels.read_text())
            assert {key: found[key] for key in expected} == expected, sample.name
        elif found["topology"]:
            devices = found["topology"]["devices"]
            assert len(devices) == len(devices[0]["links"]) + 1 > 1, sample.name
            assert all(all(device["links"].values()) for device in devices), sample.name
        else:
            assert [row["logic_id"] for row in found["mapping"]] == list(range(8))
        for name, paste in PASTES.items():
            again = read(paste(sample.read_text()))
            assert again | {"notes": []} == found | {"notes": []}, (sample.name, name)
