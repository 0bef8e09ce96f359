import json
import sys

import pytest

from kubexpu.cli.main import main

NODES = "sn,cpu_milli,memory_mib,gpu,model\nbig,8000,8192,2,G2\nsmall,9000,8192,1,T4\n"
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec
pair,1000,1024,2,1000,
"half, or so",0,1024,1,460,T4
too-large,1000,1024,1,600,
no-card,9000,1024,0,0,
"""


@pytest.fixture
def simulate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nodes.csv").write_text(NODES)

    def run(*options, pods=PODS):
        (tmp_path / "pods.csv").write_text(pods)
        arguments = ["simulate", "--nodes", "nodes.csv", "--pods", "pods.csv", *options]
        monkeypatch.setattr(sys, "argv", ["kubexpu", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_it_writes_each_pods_place_in_file_order(simulate, tmp_path):
    status, output, errors = simulate("--placements", "out.csv")
    assert status == 0
    assert (tmp_path / "out.csv").read_bytes() == (
        b'name,node,cards\npair,big,0|1\n"half, or so",small,0\ntoo-large,,\nno-card,small,\n'
    )
    assert "Placed 3 of 4 pods" in output
    assert "82.00% are allocated" in output
    assert "Offered 2 of 4 pods" in errors


def test_json_is_all_that_it_prints(simulate):
    report = json.loads(simulate("--json")[1])
    assert (report["placed"], report["unplaced"], report["cards"]) == (3, 1, 3)
    assert (report["arrived_percent"], report["allocated_percent"]) == (102, 82)


def test_a_bad_trace_leaves_the_last_placements_alone(simulate, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    status, output, errors = simulate("--placements", "out.csv", pods=PODS.replace("600", "x"))
    assert (status, output) == (1, "")
    assert errors.startswith("kubexpu: pods.csv:4: gpu_milli is 'x'")
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--nodes", "absent.csv"), "absent.csv: No such file"),
        (("--placements", "absent/out.csv"), "cannot write absent/out.csv"),
        (("--placements", "./pods.csv"), "pods.csv is part of the trace"),
    ],
)
def test_a_wrong_path_is_wrong_use(simulate, tmp_path, options, message):
    status, _, errors = simulate(*options)
    assert status == 2
    assert message in errors
    assert (tmp_path / "pods.csv").read_text() == PODS
