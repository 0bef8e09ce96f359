"""A sandbox node that passes between a vendor's plugin and kubexpu's agent."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from cluster.conftest import report_of
from cluster.harness import GPU, container, eventually, pod

FIRST, SECOND = "node-0", "node-1"
STAND_IN = Path(__file__).with_name("vendor_plugin.py")
AT_WORK = "trap exit TERM && { cardprobe nvidia info alloc 64 hold & wait; }"


class MovingNode:
    def __init__(self, sandbox, name, resource=GPU):
        self.sandbox, self.name, self.resource = sandbox, name, resource
        self.plugin = None
        self._agent_off = ExitStack()
        self._earlier = {event["metadata"]["uid"] for event in self._events()}

    @property
    def report(self):
        node = self.sandbox.node(self.name)
        assert "kubexpu.io/inventory" in node["metadata"]["annotations"]
        return report_of(node)

    @property
    def chips(self):
        return [chip["id"] for each in self.report["inventories"] for chip in each["chips"]]

    @property
    def holds(self):
        return {chip: hold["code"] for chip, hold in self.report["holds"].items()}

    @property
    def sockets(self):
        plugins = self.sandbox.layout.node(self.name) / "var/lib/kubelet/device-plugins"
        return {path.name for path in plugins.glob("*.sock")} - {"kubelet.sock"}

    def offers(self, count):
        def allocatable():
            return self.sandbox.node(self.name)["status"]["allocatable"].get(self.resource)

        eventually(lambda: allocatable() == str(count), 40)

    def events(self, reason):
        return [
            event["message"]
            for event in self._events()
            if event["reason"] == reason and event["metadata"]["uid"] not in self._earlier
        ]

    def told(self, reason):
        return eventually(lambda: self.events(reason), 40)[-1]

    def busy_chips(self):
        """By index."""
        return {n for n, chip in enumerate(self.sandbox.accounts(self.name)) if chip.processes}

    def stop_agent(self):
        """And clears the node of its report, as `kubexpu cluster clean` does."""
        self._agent_off.enter_context(self.sandbox.without(self.name, "agent"))
        change = {"metadata": {"annotations": {"kubexpu.io/inventory": None}}}
        self.sandbox.call("PATCH", f"/api/v1/nodes/{self.name}", change)
        self.sandbox.on_node(self.name, "rm -f /var/lib/kubelet/device-plugins/kubexpu-*")

    def start_agent(self):
        self._agent_off.close()

    def start_plugin(self, *arguments):
        on_node = [sys.executable, "-m", "kubexpu", "sandbox", "exec", self.name, "--"]
        self.plugin = subprocess.Popen(
            [*on_node, sys.executable, "-I", STAND_IN, *arguments],
            env=os.environ | {"KUBEXPU_SANDBOX": str(self.sandbox.layout.directory)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.plugin_registers()

    def plugin_registers(self):
        assert self.plugin.stdout.readline() == "registered\n"

    def choose(self, *chips):
        print(*chips, file=self.plugin.stdin, flush=True)

    def stop_plugin(self, last_words=""):
        if self.plugin:
            self.plugin.communicate(last_words, timeout=30)
            self.plugin = None

    def restore(self):
        """Without the wait for a plugin that may come back."""
        self.stop_plugin()
        state = self.sandbox.layout.node(self.name) / "var/lib/kubexpu"
        if (rivals := state / "rivals.json").exists() and ".sock" in rivals.read_text():
            self.start_agent()
            with self.sandbox.without(self.name, "agent"):
                rivals.unlink()
        self.start_agent()

    def _events(self):
        selector = f"involvedObject.name={self.name}"
        return self.sandbox.call("GET", "/api/v1/events", fieldSelector=selector)["items"]


def worker(name, limits, **more):
    return pod(name, container(limits, AT_WORK), **more)


def restart(space, name):
    def runs_again():
        (status,) = space.get(name)["status"]["containerStatuses"]
        assert status["restartCount"] == 1, space.events(name)
        return "running" in status["state"]

    space.shell(name, "(sleep 0.3; kill 1) >/dev/null 2>&1 &")
    eventually(runs_again, 40)
