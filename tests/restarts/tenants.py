"""Pods that say what they see at each start, and the audit of a node that runs them."""

import json
from collections import Counter

from cluster.harness import ASCEND, IDLE, assignment, container, eventually, pod

NODE = "node-0"
MEMORY = f"{ASCEND}-memory"
EXPLANATION = "kubexpu.io/rejection"
REPORT = "echo /dev/davinci[0-9]* && exec cardprobe ascend info alloc 8 hold"


def tenant(name, mib=None, **more):
    """A slice of that size, or a whole chip."""
    return pod(name, container({ASCEND: 1} | ({MEMORY: mib} if mib else {}), REPORT), **more)


def state_of(space, name):
    (status,) = space.get(name)["status"].get("containerStatuses") or [{}]
    return status


def assert_has_its_own(space, name, mib=None):
    """By what its present container printed, which the limiter and the driver told it."""

    def printed():
        assert "running" in state_of(space, name).get("state", ()), space.events(name)
        log = space.logs(name)
        assert '"hold"' in log, log
        return log.splitlines()

    nodes, info, *_ = eventually(printed)
    (chip,) = assignment(space.get(name))["main"]
    assert nodes == f"/dev/davinci{chip.rpartition('-')[2]}"
    total = json.loads(info)["total_mib"]
    assert total == mib if mib else total > 60 * 1024


def assert_chips_agree(space, sizes):
    """The chips' own accounts show these running pods, no others, and none on too little room."""
    chips = {name: assignment(space.get(name))["main"][0] for name in sizes}
    expected = Counter(chips.values())
    assert all(expected[chips[name]] == 1 for name, mib in sizes.items() if not mib)
    for chip in expected:
        assert sum(mib or 0 for name, mib in sizes.items() if chips[name] == chip) <= 64 * 1024

    def agree():
        accounts = space.sandbox.accounts(NODE)
        found = {f"Ascend910-{each.index}": len(each.processes) for each in accounts}
        assert Counter(found) == expected
        return True

    eventually(agree)


def wait_until_serving(space):
    """Until a slice passes the webhook, the scheduler, kubelet and the agent."""

    def attempt():
        made = space.create(pod("", container({ASCEND: 1, MEMORY: 200}, IDLE)) | generated)
        name = made["metadata"]["name"]
        try:
            assert made["spec"]["schedulerName"] == "kubexpu"
            return space.started(name)
        finally:
            space.delete(name)

    generated = {"metadata": {"generateName": "probe-"}}
    eventually(attempt, 180)
    eventually(lambda: not any("probe-" in each["metadata"]["name"] for each in space.pods()))


def reboot(sandbox):
    def boot_id():
        return sandbox.node(NODE)["status"]["nodeInfo"]["bootID"]

    before = boot_id()
    assert sandbox.command("sandbox", "reboot", NODE).stdout == f"{NODE} is rebooting.\n"
    eventually(lambda: boot_id() != before)


def in_phase(space, phase):
    return [item["metadata"]["name"] for item in space.pods() if item["status"]["phase"] == phase]
