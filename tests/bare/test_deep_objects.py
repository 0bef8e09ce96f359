"""The API server stores objects that are nested ten times deeper than Python can follow."""

import asyncio

import msgspec
import pytest
from cluster.harness import eventually

from bare.gangs import add_nodes, bound, group, members
from kubexpu.kube.api import connect
from kubexpu.kube.gangs import VOLCANO_API

DEPTHS = b"[" * 3000 + b"]" * 3000


@pytest.mark.slow
def test_a_tenants_bottomless_group_stops_no_scheduler(bare, api, space):
    groups = f"/apis/{VOLCANO_API}/namespaces/{space.name}/podgroups"

    def call(method, *arguments):  # The harness's own decoder would give up.
        async def run():
            async with connect(api.layout.kubeconfig) as client:
                return await getattr(client, method)(groups, *arguments)

        return asyncio.run(run())

    def create_gang(name):
        call("create", group(name, 1, notes=msgspec.Raw(DEPTHS)))
        space.create(*members(name, [1]))

    add_nodes(api, 1)
    try:
        create_gang("listed")
        assert DEPTHS in call("read", 2**20)
        bare.start_kubexpu()
        eventually(lambda: "listed-0" in bound(space), 30)
        create_gang("watched")
        eventually(lambda: "watched-0" in bound(space), 30)
    finally:
        call("delete", {})
