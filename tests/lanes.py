"""Two workers run the tests. Only one cluster may be up at a time, so one worker has them all."""

import os
from pathlib import Path

LANE = "clusters"
_PACKAGES = [
    Path(__file__).parent / name
    for name in (
        "bare",
        "chart",
        "cluster",
        "install",
        "matrix",
        "monitoring/live",
        "moving",
        "restarts",
        "sandbox",
        "setup/nodes",
        "shipping",
        "soak/test_short_run.py",
        "splits",
    )
]


def may_start_a_cluster(path):
    return any(map(path.is_relative_to, _PACKAGES))


def check_lane():
    if "PYTEST_XDIST_WORKER" in os.environ:
        test = os.environ["PYTEST_CURRENT_TEST"]
        assert f"@{LANE} " in test, "run with --dist=loadgroup, and list it in tests/lanes.py"
