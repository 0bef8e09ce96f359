"""Answers that a real API server gives only in trouble, which a test cannot bring it into."""

import asyncio
import json
import socket
import time
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from kubexpu.kube import api as client
from kubexpu.kube import mirror
from kubexpu.kube.api import ApiError, connect

PAUSE = 0.05


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Serves the replies in turn, and gives the client and what it has asked, and when."""
    monkeypatch.setattr(mirror, "RETRY_SECONDS", PAUSE)

    @asynccontextmanager
    async def serve(*replies):
        asked, left, ended = [], list(replies), asyncio.Event()

        async def answer(request):
            asked.append({**request.query, "at": time.monotonic()})
            if not left:
                ended.set()
                await asyncio.Future()
            return left.pop(0)

        async with RawTestServer(answer) as server:
            config = {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": {"server": str(server.make_url("/"))[:-1]}}],
                "users": [{"name": "u", "user": {}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            async with connect(tmp_path / "config") as api:
                yield api, asked, ended

    return serve


@pytest.fixture
def follow(scripted):
    """What a mirror asks, up to the first request that has no reply, and what it then holds."""

    async def play(*replies):
        async with scripted(*replies) as (api, asked, ended), asyncio.TaskGroup() as tasks:
            pods = mirror.Mirror(api, "/pods", lambda item: item["metadata"]["uid"], lambda *_: 0)
            following = tasks.create_task(pods.run())
            await asyncio.wait_for(ended.wait(), 20)
            following.cancel()
            return asked, sorted(pods.items)

    return lambda *replies: asyncio.run(play(*replies))


def listing(version, *uids):
    items = [{"metadata": {"uid": uid, "resourceVersion": version}} for uid in uids]
    kind = {"apiVersion": "v1", "kind": "PodList"}
    return web.json_response(kind | {"metadata": {"resourceVersion": version}, "items": items})


def watch(*events):
    lines = (json.dumps({"type": kind, "object": item}) + "\n" for kind, item in events)
    return web.Response(text="".join(lines))


def bookmark(version):
    return "BOOKMARK", {"metadata": {"resourceVersion": version}}


def refusal(status, seconds=None):
    return web.Response(status=status, headers={"Retry-After": seconds} if seconds else {})


def steps(asked):
    return [("watch" if "watch" in each else "list", each.get("resourceVersion")) for each in asked]


def gaps(asked):
    return [later["at"] - earlier["at"] for earlier, later in pairwise(asked)]


def test_a_read_is_asked_again_when_the_server_says_but_not_for_ever(scripted):
    async def play():
        replies = refusal(429, "1"), listing("7"), refusal(429, str(client.BUSY_SECONDS + 1))
        async with scripted(*replies) as (api, asked, _):
            assert (await api.get("/pods"))["kind"] == "PodList"
            with pytest.raises(ApiError):
                await api.get("/pods")
            return asked

    assert gaps(asyncio.run(play()))[0] >= 1


def test_a_watch_that_is_turned_away_waits_as_told_and_goes_on_without_a_list(follow):
    busy = "ERROR", {"code": 429, "message": "busy", "details": {"retryAfterSeconds": 1}}
    asked, _ = follow(listing("7"), refusal(429), refusal(429), watch(bookmark("8"), busy))
    assert steps(asked) == [("list", None), *[("watch", "7")] * 3, ("watch", "8")]
    assert gaps(asked)[-1] >= 1


def test_a_watch_that_is_turned_away_for_long_gives_way_to_a_list(follow, monkeypatch):
    monkeypatch.setattr(mirror, "TURNED_AWAY_SECONDS", 0.9)
    asked, held = follow(listing("7", "a"), refusal(429, "1"), refusal(429), listing("9", "b"))
    assert steps(asked)[-2:] == [("list", None), ("watch", "9")]
    assert held == ["b"]


def test_a_watch_that_ends_at_once_is_not_repeated_at_once(follow):
    asked, _ = follow(listing("7"), watch(), watch())
    assert asked[-1]["at"] - asked[0]["at"] >= 2 * PAUSE


def test_a_failing_server_gets_ever_longer_to_recover(follow):
    asked, _ = follow(refusal(500), listing("7"), refusal(500), refusal(503))
    assert gaps(asked)[-1] >= 4 * PAUSE


def test_the_routine_list_is_left_to_the_servers_cache(follow):
    watches = [watch(bookmark(version)) for version in "234"]
    asked, held = follow(listing("1", "a"), *watches, listing("5", "b"))
    assert steps(asked)[-2:] == [("list", "4"), ("watch", "5")]
    assert "limit" not in asked[-2]
    assert held == ["b"]


def test_a_cache_that_lags_is_passed_by(follow):
    watches = [watch(bookmark(version)) for version in "234"]
    asked, held = follow(listing("1", "a"), *watches, refusal(504, "1"), listing("5", "b"))
    assert steps(asked)[-3:] == [("list", "4"), ("list", None), ("watch", "5")]
    assert held == ["b"]


def test_the_kernel_probes_a_quiet_connection(scripted):
    async def play():
        async with scripted() as (api, _, ended):
            waiting = asyncio.create_task(api.get("/pods"))
            await ended.wait()
            [connection] = api._session.connector._acquired
            option = connection.transport.get_extra_info("socket").getsockopt
            names = socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT
            idle, interval, count = (option(socket.IPPROTO_TCP, name) for name in names)
            assert option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert idle + interval * count == 45
            waiting.cancel()

    asyncio.run(play())
