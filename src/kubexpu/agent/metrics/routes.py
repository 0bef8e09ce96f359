"""The exporter's two routes."""

import gzip

import msgspec
from aiohttp import web

from kubexpu.agent.metrics.exporter import Exporter
from kubexpu.model.metrics import CONTENT_TYPE, METRICS_PATH
from kubexpu.model.readings import READINGS_PATH, RECENT_POINTS


def exporter_app(exporter: Exporter) -> web.Application:
    async def metrics(request: web.Request) -> web.Response:
        return _reply(request, exporter.metrics(), CONTENT_TYPE)

    async def readings(request: web.Request) -> web.Response:
        points = request.query.get("recent", str(RECENT_POINTS))
        if not (points.isascii() and points.isdigit() and len(points) < 10):
            raise web.HTTPBadRequest(text=f"recent is a number of points, 0 to {RECENT_POINTS}\n")
        content = msgspec.json.encode(exporter.readings(int(points)))
        return _reply(request, content, "application/json")

    app = web.Application()
    app.router.add_get(METRICS_PATH, metrics)
    app.router.add_get(READINGS_PATH, readings)
    return app


def _reply(request: web.Request, content: bytes, content_type: str) -> web.Response:
    headers = {"Content-Type": content_type, "X-Content-Type-Options": "nosniff"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        content, headers["Content-Encoding"] = gzip.compress(content, compresslevel=1), "gzip"
    return web.Response(body=content, headers=headers)
