import contextlib
import subprocess
import sys
import time

import pytest

from kubexpu.errors import UsageError
from kubexpu.host.run.share import parse_share
from kubexpu.model.request import Policy, Priority
from kubexpu.sandbox import cards


def busy_ns(state):
    chips = cards.accounts(state / "cards")
    return chips[0].sampled_ns, {p.pid: p.busy_ns for chip in chips for p in chip.processes}


# A user with no id in its namespace can create no further one, so its runs use links.
@pytest.mark.parametrize("caller", [[], ["unshare", "--user"]], ids=["mounts", "links"])
def test_runs_of_one_state_take_turns(tmp_path, load_program, caller):
    if subprocess.run([*caller, "true"], capture_output=True).returncode:
        pytest.skip("this host grants no user namespaces")
    run = [*caller, sys.executable, "-m", "kubexpu", "run", "--simulate=a100", "--state", tmp_path]
    load = [load_program, "nvidia", "kernel_us=10000", "streams=1", "cards=1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with contextlib.ExitStack() as stack:
        capped, spare = (
            stack.enter_context(subprocess.Popen([*run, *options, "--", *load], **pipes))
            for options in (["--cores=80"], ["--cores=10", "--policy=best-effort"])
        )
        for process in (capped, spare):
            assert process.stdout.readline() == b"ready\n"
        for process in (capped, spare):
            process.stdin.write(b"\n")
        start, before = busy_ns(tmp_path)
        time.sleep(1.5)
        end, after = busy_ns(tmp_path)

    # Runs that could not see each other would get half each, at best.
    assert 0.6 < (after[capped.pid] - before[capped.pid]) / (end - start) < 0.88
    assert after[spare.pid] > before[spare.pid]


def test_a_policy_or_a_priority_needs_a_shared_card():
    with pytest.raises(UsageError, match=r"--policy is for a card that is shared.*--cores 50"):
        parse_share("1", None, None, Policy.ELASTIC)
    with pytest.raises(UsageError, match="--priority is for a card that is shared"):
        parse_share("1", "8Gi", "100", None, Priority.HIGH)
