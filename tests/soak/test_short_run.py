import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.harness import require_sandbox

from benchmarks._soak.auditor.audit import Auditor
from benchmarks._soak.auditor.verdicts import Rule
from benchmarks._soak.components import ON_HUB, ON_NODES
from benchmarks._soak.evidence import saved_observations


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_one_storm_breaks_no_rule_and_a_planted_double_booking_is_caught(tmp_path):
    require_sandbox()
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "benchmarks.soak",
            "--minutes=1",
            "--json",
            f"--evidence={tmp_path}",
        ],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
    )
    report = json.loads(result.stdout)
    assert (report["violations"], result.returncode) == ([], 0)
    assert report["pods_run"].keys() == {"whole", "slice", "vnpu", "mig", "plain"}
    assert report["blows"].keys() == {*ON_HUB, *ON_NODES, "blackout"}
    assert report["faults"]
    assert [rule for rule, each in report["rules"].items() if not each["checks"]] == [Rule.FLAT]

    caught = {each["rule"]: each["workloads"] for each in report["planted_caught"]}
    assert caught[Rule.PROMISED_ONCE] == ["full-house", "planted-promise"]
    assert caught[Rule.HELD_ONCE] == ["full-house", "planted-holder"]

    again = Auditor()
    for seen in saved_observations(Path(report["evidence"])):
        again.judge(seen)
    assert {each.rule for each in again.violations} == caught.keys()
