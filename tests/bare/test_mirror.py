import asyncio
from contextlib import aclosing

import pytest

from benchmarks._objects import pod
from kubexpu.kube import api as client
from kubexpu.kube import mirror
from kubexpu.kube.api import connect


class Lagging:
    """The real API server, with each event of a watch held up for a while."""

    def __init__(self, api):
        self.get, self._watch = api.get, api.watch

    async def watch(self, path, **query):
        async with aclosing(self._watch(path, **query)) as events:
            async for event in events:
                await asyncio.sleep(1)
                yield event


def test_catching_up_shows_every_earlier_write_on_every_page(bare, api, space, monkeypatch):
    monkeypatch.setattr(mirror, "PAGE_SIZE", 1)
    space.create(pod("a", {}))

    async def play():
        async with connect(api.layout.kubeconfig) as real, asyncio.TaskGroup() as tasks:
            lagging, path = Lagging(real), f"{space.path}/pods"
            pods = mirror.Mirror(lagging, path, lambda item: item["metadata"]["name"], lambda *_: 0)
            following = tasks.create_task(pods.run())
            await pods.synced.wait()
            for name in "bcd":
                await real.create(path, pod(name, {}))
            await pods.catch_up()
            caught_up = sorted(pods.items.values())

            await real.create(path, pod("e", {}))
            while "e" not in pods.items.values():  # The watch goes on from there.
                await asyncio.sleep(0.05)
            following.cancel()
            return caught_up

    assert asyncio.run(play()) == list("abcd")


@pytest.mark.slow
def test_the_routine_list_mends_what_a_watch_missed(bare, api, space, monkeypatch):
    monkeypatch.setattr(client, "WATCH_SECONDS", 1)

    class Deaf(Lagging):
        async def watch(self, path, **query):
            async for kind, item in self._watch(path, **query):
                yield "BOOKMARK" if kind == "ADDED" else kind, item

    async def play():
        async with connect(api.layout.kubeconfig) as real, asyncio.TaskGroup() as tasks:
            path, changed = f"{space.path}/pods", asyncio.Event()
            pods = mirror.Mirror(
                Deaf(real), path, lambda item: item["metadata"]["name"], lambda *_: changed.set()
            )
            following = tasks.create_task(pods.run())
            await pods.synced.wait()
            await real.create(path, pod("missed", {}))
            await asyncio.wait_for(changed.wait(), 60)
            mended = list(pods.items.values())

            changed.clear()
            await real.delete(f"{path}/missed", {})
            await asyncio.wait_for(changed.wait(), 60)  # The watch goes on from there.
            following.cancel()
            return mended, pods.items

    assert asyncio.run(play()) == (["missed"], {})
