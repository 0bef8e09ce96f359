"""Serves on a port that the service can do without."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import NoReturn

from aiohttp import web

RETRY_SECONDS = 5

Complain = Callable[[str, OSError], None]
"""Is told the URL and the error, once for each kind of failure."""

log = logging.getLogger(__name__)


async def serve_patiently(
    app: web.Application, addresses: Sequence[str | None], port: int, complain: Complain
) -> NoReturn:
    """Keeps trying each address until it can be had. None is every interface."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await asyncio.gather(*(_listen(runner, each, port, complain) for each in addresses))
        while True:
            await asyncio.Event().wait()
    finally:
        await runner.cleanup()


async def _listen(
    runner: web.AppRunner, address: str | None, port: int, complain: Complain
) -> None:
    told = set()
    while True:
        site = web.TCPSite(runner, address, port)
        try:
            await site.start()
        except OSError as error:
            await site.stop()
            if error.errno not in told:
                told.add(error.errno)
                complain(site.name, error)
            await asyncio.sleep(RETRY_SECONDS)
        else:
            log.info("listening at %s", site.name)
            return
