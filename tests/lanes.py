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
    module = Path(__file__).parents[1] / os.environ["PYTEST_CURRENT_TEST"].partition("::")[0]
    assert may_start_a_cluster(module), f"list {module.parent.name} in tests/lanes.py"
