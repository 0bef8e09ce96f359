"""An API server that gives up on a review, or is killed, is no error of the webhook's."""

import asyncio

from aiohttp import web
from aiohttp.test_utils import unused_port

from kubexpu.scheduler.webhook import webhook_app


def test_a_review_that_is_cut_off_leaves_no_traceback(caplog):
    async def hang_up():
        begun, ended = asyncio.Event(), asyncio.Event()

        @web.middleware
        async def watch(request, handler):
            begun.set()
            try:
                return await handler(request)
            finally:
                ended.set()

        app = webhook_app(None, None, None)
        app.middlewares.append(watch)
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.TCPSite(runner, "127.0.0.1", port := unused_port()).start()
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        await begun.wait()
        writer.close()
        await ended.wait()
        await runner.cleanup()

    asyncio.run(hang_up())
    assert not caplog.records
