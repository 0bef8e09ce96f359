"""A bad network between one scheduler and the real API server, which gives every answer.

Run as `meddler.py PKI PORT DIRECTORY`. The word in DIRECTORY/mode says what goes wrong, and each
Binding and watch is noted in DIRECTORY/log.
"""

import asyncio
import itertools
import json
import ssl
import sys
from pathlib import Path

import aiohttp
from aiohttp import web

from kubexpu.sandbox.layout import API_ADDRESS

pki, port, directory = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
tls = ssl.create_default_context(cafile=pki / "ca.crt")
bindings = itertools.count(1)
one_at_a_time = asyncio.Lock()
sent = set()


def mode():
    return (directory / "mode").read_text()


def note(**entry):
    with (directory / "log").open("a") as log:
        print(json.dumps(entry), file=log)


def forbidden(request):
    """As an API server answers that has just started, and has not yet read the roles."""
    note(forbidden=request.method)
    return web.Response(status=403)


def budget_conflict():
    """As an eviction ends that has lost twenty races for its budget's status."""
    message = (
        'Operation cannot be fulfilled on poddisruptionbudgets.policy "b": '
        "the object has been modified"
    )
    return web.json_response({"message": message}, status=409)


async def bind(request, forward):
    if mode() == "busy":
        note(binding=request.path, status=429)
        return web.Response(status=429, headers={"Retry-After": "1"})
    if mode() == "starting" and request.path in sent:
        return forbidden(request)
    sent.add(request.path)
    if mode() == "slow":
        async with one_at_a_time:
            await asyncio.sleep(0.05)
    async with forward() as reply:
        lost = mode() == "starting" or (mode() == "lossy" and next(bindings) % 3 == 0)
        note(
            binding=request.path,
            status=reply.status,
            lost=lost,
            again=reply.headers.get("Retry-After"),
        )
        if lost:
            request.transport.abort()
        return await copy_of(reply)


async def watch_pods(request, forward):
    """While deaf it passes nothing on. The watch then ends, and the next is out of date."""
    expired = request.app["missed"].pop() if request.app["missed"] else None
    async with forward(resourceVersion="1") if expired else forward() as reply:
        response = web.StreamResponse(status=reply.status)
        await response.prepare(request)
        async for line in reply.content:
            while mode() == "starting":
                await asyncio.sleep(0.05)
            event = json.loads(line)
            if event["type"] == "ERROR":
                note(watch=event["object"]["code"])
            if mode() == "deaf":
                note(watch="missed")
                request.app["missed"][:] = [True]
            elif request.app["missed"]:
                break
            else:
                await response.write(line)
        return response


async def copy_of(reply):
    headers = {key: reply.headers[key] for key in ("Retry-After",) if key in reply.headers}
    return web.Response(status=reply.status, body=await reply.read(), headers=headers)


async def handle(request):
    body = await request.read()

    if mode() == "old" and request.path.endswith("/binding"):
        binding = json.loads(body)
        del binding["metadata"]["uid"]  # As Kubernetes 1.20 ignores it.
        body = json.dumps(binding)
    if mode() == "contended" and request.path.endswith("/eviction"):
        return budget_conflict()

    def forward(**query):
        return request.app["session"].request(
            request.method,
            request.path,
            params={**request.query, **query},
            data=body,
            headers={
                k: v for k, v in request.headers.items() if k in ("Authorization", "Content-Type")
            },
        )

    if request.path.endswith("/binding"):
        return await bind(request, forward)
    if mode() == "starting" and request.method == "GET" and "/pods/" in request.path:
        return forbidden(request)
    if request.path == "/api/v1/pods" and "watch" in request.query:
        return await watch_pods(request, forward)
    async with forward() as reply:
        if "watch" not in request.query:
            return await copy_of(reply)
        response = web.StreamResponse(status=reply.status)
        await response.prepare(request)
        async for data in reply.content.iter_any():
            await response.write(data)
        return response


async def make_app():
    app = web.Application()
    connector = aiohttp.TCPConnector(ssl=tls, limit=0)
    app["session"] = aiohttp.ClientSession(f"https://{API_ADDRESS}", connector=connector)
    app["missed"] = []
    app.router.add_route("*", "/{path:.*}", handle)
    return app


web.run_app(make_app(), host="127.0.0.1", port=port, print=None)
