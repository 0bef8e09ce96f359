"""The rank table, as a container sees it."""

import json

from cluster.harness import eventually

DIRECTORY = "/user/serverid/devindex/config"


def read(space, name, directory=DIRECTORY):
    return json.loads(space.shell(name, f"cat {directory}/hccl.json"))


def completed(space, name, directory=DIRECTORY):
    space.started(name)
    return eventually(
        lambda: (table := read(space, name, directory))["status"] == "completed" and table
    )
