"""Prints what the drivers say of a root. A library serves one server for a process's life."""

import sys
from pathlib import Path

import msgspec

from kubexpu.vendors.discovery import find_drivers


def describe(driver, options):
    chips = driver.inventory.chips[:2]
    if "share" in options:
        driver.enable_sharing(chips[0])
    return {
        "inventory": driver.inventory,
        "labels": driver.labels(),
        "edits": driver.edits(chips),
        "device_files": [str(path) for path in driver.device_files(chips[0])],
        "visibility": driver.visibility(chips[::-1]),
    }


root, *options = sys.argv[1:]
drivers = find_drivers(Path(root), cce_names="cce" in options)
sys.stdout.buffer.write(msgspec.json.encode([describe(driver, options) for driver in drivers]))
