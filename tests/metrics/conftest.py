import contextlib

import msgspec
import pytest
from cluster.harness import eventually

from benchmarks._metrics.node import book, exporting
from benchmarks._tenants import Server, build_load
from kubexpu.limiter import CardLimit
from kubexpu.model.readings import NodeReadings
from kubexpu.sandbox import cards
from metrics.pages import Page


class Node:
    """A simulated server whose exporter samples every second."""

    def __init__(self, server, stack):
        self.server, self.stack = server, stack

    def host(self, chip=0, **tenants):
        """Each is named for its pod, has 4 GiB, and is ready to `go`."""
        started = self.stack.enter_context(self.server.hosting(list(tenants.values()), chip))
        for (pod, tenant), running in zip(tenants.items(), started, strict=True):
            uuid = self.server.uuids[chip]
            limit = CardLimit(uuid=uuid, index=chip, memory_mib=4096, core_percent=tenant.cores)
            book(running.directory, pod, self.server.vendor, limit)
        return dict(zip(tenants, started, strict=True))

    def start(self, seconds=1, **options):
        self.agent = self.stack.enter_context(exporting(self.server.directory, seconds, **options))
        fresh = "kubexpu_chip_reading_fresh"
        return self.until(lambda page: all(each.value for each in page.find(fresh)))

    def page(self):
        return Page(self.agent.fetch("/metrics")[1].decode())

    def readings(self, query=""):
        return msgspec.json.decode(self.agent.fetch(f"/readings{query}")[1], type=NodeReadings)

    def until(self, holds):
        return eventually(lambda: holds(page := self.page()) and page, 30)

    def fault(self, chip, code):
        cards.inject_fault(self.server.state, chip, code)


@pytest.fixture(scope="session")
def load_program(tmp_path_factory):
    return build_load(tmp_path_factory.mktemp("load"))


@pytest.fixture
def node(request, tmp_path, load_program):
    with contextlib.ExitStack() as stack:
        yield Node(Server(request.param, tmp_path, load_program), stack)
