"""Stands for nvidia-container-runtime and ascend-docker-runtime: it trusts the environment."""

import json
import os
import sys
from pathlib import Path

NODES = {"NVIDIA_VISIBLE_DEVICES": "nvidia", "ASCEND_VISIBLE_DEVICES": "davinci"}


def add_named_chips(config):
    environment = dict(each.split("=", 1) for each in config["process"]["env"])
    for variable, prefix in NODES.items():
        named = environment.get(variable, "")
        for path in Path("/dev").glob(f"{prefix}[0-9]*"):
            if named == "all" or path.name.removeprefix(prefix) in named.split(","):
                number = path.stat().st_rdev
                device = {"type": "c", "major": os.major(number), "minor": os.minor(number)}
                config["linux"].setdefault("devices", []).append(device | {"path": str(path)})


if __name__ == "__main__":
    if "create" in sys.argv:
        bundle = Path(sys.argv[sys.argv.index("--bundle") + 1], "config.json")
        add_named_chips(config := json.loads(bundle.read_text()))
        bundle.write_text(json.dumps(config, separators=(",", ":")))
    os.execvp("runc", ["runc", *sys.argv[1:]])
