"""Starts as an agent does, applies each ConfigMap on standard input, and prints what came of it."""

import json
import sys
from pathlib import Path

import msgspec

from kubexpu.agent.profiles import LastGood, ProfileKeeper
from kubexpu.agent.settings import Settings
from kubexpu.vendors.discovery import find_drivers

root, state = map(Path, sys.argv[1:])
settings = Settings(
    node="n",
    kubeconfig=None,
    cce_names=False,
    slices_per_card=20,
    driver_files=(),
    host_root=root,
    kubelet_dir=state,
    state_dir=state,
)
(driver,) = find_drivers(root)
last_good = LastGood(settings)
last_good.restore([driver])
outcomes = [{"inventory": driver.inventory, "labels": driver.labels()}]
for files, in_use in json.load(sys.stdin):
    keeper = ProfileKeeper(settings, [driver], last_good, lambda _, in_use=in_use: in_use)
    notices = keeper.apply({key: text.encode() for key, text in files.items()})
    told = "\n".join(f"{each.reason}: {each.message}" for each in notices)
    outcomes.append({"inventory": driver.inventory, "labels": driver.labels(), "told": told})
sys.stdout.buffer.write(msgspec.json.encode(outcomes))
