"""A sandbox with Prometheus, in which the same tenants run for all of these tests."""

import json
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from cluster.harness import Namespace, Sandbox, container, eventually, pod, require_sandbox

from monitoring.live.tenants import (
    HARD_NODE,
    MIG,
    MIG_COMMANDS,
    MODELS,
    NVIDIA_NODE,
    TENANTS,
    UNPLACEABLE,
)


class Monitored(Sandbox):
    url = None

    def ask(self, what, **query):
        with build_opener(ProxyHandler({})).open(
            f"{self.url}/api/v1/{what}?{urlencode(query)}", timeout=30
        ) as response:
            return json.load(response)["data"]

    def series(self, query):
        """Each as its labels and its value."""
        result = self.ask("query", query=query)["result"]
        return [(each["metric"], float(each["value"][1])) for each in result]

    def value(self, query):
        series = self.series(query)
        assert len(series) == 1, (query, series)
        return series[0][1]

    def reads(self, query, expected):
        def agrees():
            assert self.value(query) == expected, query
            return True

        eventually(agrees, seconds=30)


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    require_sandbox()
    sandbox = Monitored(tmp_path_factory.mktemp("monitored") / "sandbox")
    try:
        up = sandbox.command("sandbox", "up", "--nodes", ",".join(MODELS), "--prometheus", "--json")
        assert up.returncode == 0, up.stderr
        sandbox.url = json.loads(up.stdout)["prometheus"]
        sandbox.label(HARD_NODE, {"kubexpu.io/split-mode": "hard"})
        sandbox.on_node(NVIDIA_NODE, MIG_COMMANDS)
        eventually(lambda: sandbox.node(NVIDIA_NODE)["status"]["allocatable"].get(MIG) == "1")
        space = Namespace(sandbox, "default")
        space.create(pod("unplaceable", container(UNPLACEABLE)))
        for each in TENANTS:
            space.create(pod(each.name, container(each.limits, each.command), on=each.node))
        for each in TENANTS:
            space.started(each.name)
        yield sandbox
    finally:
        sandbox.command("sandbox", "down", check=True)
