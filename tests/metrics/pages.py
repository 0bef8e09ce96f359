"""Reads a page of metrics with the reference parser."""

import subprocess
import sys

from cluster.harness import eventually
from prometheus_client.parser import text_string_to_metric_families

from kubexpu.sandbox.prometheus_programs import fetch_promtool

MIB = 1 << 20
FETCH = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request("GET", sys.argv[2])
sys.stdout.buffer.write(connection.getresponse().read())
"""


class Page:
    def __init__(self, text):
        self.text = text
        names = {line.partition("{")[0].split()[0] for line in text.splitlines()}
        # The parser adds `_total` to a counter that lacks it.
        self.samples = [
            each if each.name in names else each._replace(name=family.name)
            for family in text_string_to_metric_families(text)
            for each in family.samples
        ]
        series = {(each.name, *sorted(each.labels.items())) for each in self.samples}
        assert len(series) == len(self.samples), "a series is there twice"

    def find(self, name, **labels):
        wanted = {key: str(value) for key, value in labels.items()}.items()
        return [
            each for each in self.samples if each.name == name and wanted <= each.labels.items()
        ]

    def value(self, name, **labels):
        """None if there is no such series."""
        found = self.find(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def chip(self, name, index=0, **labels):
        return self.value(f"kubexpu_chip_{name}", index=index, **labels)

    def tenant(self, name, pod, **labels):
        return self.value(f"kubexpu_container_{name}", workload_pod=pod, **labels)

    def scheduler(self, name, **labels):
        return self.value(f"kubexpu_scheduler_{name}", **labels)

    def unsupported(self, index=0):
        return {
            each.labels["metric"] for each in self.find("kubexpu_chip_unsupported", index=index)
        }

    def complaints(self):
        """What promtool has against the page, but for the other exporters' own spelling."""
        command = [fetch_promtool(), "check", "metrics"]
        result = subprocess.run(command, input=self.text, capture_output=True, text=True)
        foreign = ("DCGM_", "npu_", "machine_", "container_npu_", "vnpu_", "xpu_", "hami_")
        lines = (result.stdout + result.stderr).splitlines()
        return [line for line in lines if line and not line.startswith(foreign)]


def node_page(sandbox, node):
    return Page(sandbox.call("GET", f"/api/v1/nodes/{node}:9400/proxy/metrics"))


def node_page_where(sandbox, node, holds):
    def check():
        page = node_page(sandbox, node)
        assert holds(page), [line for line in page.text.splitlines() if "workload_pod" in line]
        return page

    return eventually(check, 45)


def fetch_beside(pid, port, path):
    """From the loopback of a process in the sandbox's hub."""
    python = [sys.executable, "-ISc", FETCH, str(port), path]
    command = ["nsenter", f"--net=/proc/{pid}/ns/net", *python]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def scheduler_page(pid, port=9401):
    return Page(fetch_beside(pid, port, "/metrics"))
