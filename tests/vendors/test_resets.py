"""What a driver says that a reset takes, beside what the simulated server really resets."""

import json
import subprocess
import sys

import pytest

from kubexpu.sandbox import cards
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia.resets import reset_gpus

# A process can load one server's libraries.
PLAN = """
import sys, pathlib
from kubexpu.vendors.discovery import find_drivers
(driver,) = find_drivers(pathlib.Path(sys.argv[1]))
plan = driver.plan_reset(driver.inventory.chips[5])
print([chip.index for chip in plan.chips])
if plan.perform:
    plan.perform()
    assert all(driver.examine(chip).answered for chip in driver.inventory.chips)
"""


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ("310", range(4, 8)),
        ("310p", range(4, 6)),
        ("910", range(8)),
        ("910b-box16", range(16)),
        ("910c", range(4, 8)),
        ("v100", range(8)),
        ("a100", [5]),
    ],
)
def test_a_reset_takes_no_chip_that_its_plan_did_not_name(tmp_path, model, named):
    root, state = tmp_path / "root", tmp_path / "state"
    cards.install(cards.server(model), root, state, seed=model, plain=True)
    planned = json.loads(subprocess.check_output([sys.executable, "-c", PLAN, root]))
    if model in ("v100", "a100"):
        reset_gpus(HostFiles(root), [cards.accounts(state)[index].uuid for index in planned])
    assert planned == list(named)
    assert {5} <= {chip.index for chip in cards.accounts(state) if chip.resets} <= set(planned)


def test_a_gpu_that_cannot_be_reset_gives_the_tools_words(tmp_path):
    root, state = tmp_path / "root", tmp_path / "state"
    cards.install(cards.server("a100"), root, state, seed="a100", plain=True)
    with pytest.raises(DriverError, match=r"nvidia-smi ended with \d+: No devices"):
        reset_gpus(HostFiles(root), ["GPU-absent"])
