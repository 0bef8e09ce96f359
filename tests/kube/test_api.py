import asyncio
import ssl

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from kubexpu.kube.api import Api, ApiError
from kubexpu.kube.credentials import Credentials
from kubexpu.kube.lease import LeaseLost


async def anonymous():
    return None


def test_a_proxied_pod_cannot_send_us_elsewhere():
    visited = []

    async def redirect(request):
        visited.append(request.path)
        return web.Response(status=302, headers={"Location": "/secrets"})

    async def read():
        async with RawTestServer(redirect) as server, aiohttp.ClientSession() as session:
            address, tls = f"http://127.0.0.1:{server.port}", ssl.create_default_context()
            await Api(session, Credentials(address, tls, anonymous)).read("/metrics", 100)

    with pytest.raises(ApiError, match="redirect, which is not followed"):
        asyncio.run(read())
    assert visited == ["/metrics"]


def test_a_write_that_was_begun_under_a_lease_does_not_leave_without_it():
    arrived, leases = [], [True, False]

    async def note(request):
        arrived.append(await request.json())
        return web.json_response({})

    def check():
        if not leases.pop(0):
            raise LeaseLost

    async def write_twice():
        async with RawTestServer(note) as server, aiohttp.ClientSession() as session:
            address, tls = f"http://127.0.0.1:{server.port}", ssl.create_default_context()
            api = Api(session, Credentials(address, tls, anonymous)).fenced(check)
            await api.create("/", {"write": 1})
            with pytest.raises(ApiError):
                await api.create("/", {"write": 2})

    asyncio.run(write_twice())
    assert arrived == [{"write": 1}]
