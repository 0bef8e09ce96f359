import pytest
from msgspec.structs import replace

from benchmarks._soak.vitals import Vitals, crashes, flatness
from benchmarks._soak.workloads import NODES

NAMES = {"descriptors": {"socket:[]": 20}, "files": {"holds.json": 1}, "series": {"chip": 600}}
BASELINE = Vitals(pid=7, memory_mib=60, names=NAMES)


def problems(later, spared=("agent",)):
    verdicts = flatness({"agent": BASELINE}, {"agent": later}, spared)
    return [f"{each.subject} {each.problem}".strip() for each in verdicts if each.problem]


def with_more(key, name, count):
    return replace(BASELINE, names=NAMES | {key: NAMES[key] | {name: count}})


def test_a_service_may_breathe():
    assert not problems(replace(with_more("descriptors", "pipe:[]", 3), memory_mib=62))


@pytest.mark.parametrize(
    ("later", "problem"),
    [
        (replace(BASELINE, memory_mib=70), "memory_mib of the agent grew from 60 to 70"),
        (with_more("series", "pod", 90), "series of the agent grew from 600 to 690 {'pod': 90}"),
        (
            with_more("descriptors", "log", 20),
            "descriptors of the agent grew from 20 to 40 {'log': 20}",
        ),
        (replace(BASELINE, pid=8), "agent has ended, though nobody killed it"),
    ],
)
def test_growth_is_told_with_what_was_added(later, problem):
    assert problems(later) == [problem]


def test_of_a_service_that_was_killed_only_the_files_count():
    later = replace(with_more("files", "draft", 3), pid=8, memory_mib=90)
    assert problems(later, spared=()) == ["files of the agent grew from 1 to 4 {'draft': 3}"]


def test_a_service_that_fails_by_itself_is_found_in_the_logs(tmp_path):
    for node in NODES:
        (tmp_path / node).mkdir()
        (tmp_path / node / "agent.log").write_text("INFO registered\n")
        (tmp_path / f"{node}.log").write_text("agent ended with status -9; restarting it\n")
    (tmp_path / "hub.log").write_text("kube-apiserver ended with status 1; restarting it\n")
    (tmp_path / "node-1.log").write_text("agent ended with status 1; restarting it\n")
    (tmp_path / "kubexpu-scheduler.log").write_text("Traceback (most recent call last):\n")
    found = {each.subject for each in crashes(tmp_path) if each.problem}
    assert found == {"node-1.log", "kubexpu-scheduler.log"}
