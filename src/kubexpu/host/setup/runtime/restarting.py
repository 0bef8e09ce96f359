"""Changes an engine's files and restarts it, or else leaves both as they were."""

import asyncio
from contextlib import suppress

import aiohttp
import grpc

from kubexpu.errors import KubexpuError
from kubexpu.host.engines.model import Kind
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.puts import check_put, make_put
from kubexpu.host.setup.steps import Reconfigure
from kubexpu.waiting import wait_until

_CRI_VERSIONS = ("v1", "v1alpha2")
_CALL_SECONDS = 5


def reconfigure(machine: Machine, change: Reconfigure, seconds: float) -> None:
    for put in change.puts:
        check_put(machine.files, put)
    restarted = False
    try:
        for put in change.puts:
            make_put(machine.files, put)
        if change.unit:
            restarted = True
            _restart(machine, change, change.unit, seconds)
    except BaseException as error:
        for put in reversed(change.puts):
            make_put(machine.files, put.reverse())
        if not (restarted and change.unit and change.puts):
            raise
        outcome = "and it runs with them as before"
        try:
            # Systemd refuses to start a service that has just failed several times.
            with suppress(KubexpuError):
                machine.run(("systemctl", "reset-failed", change.unit))
            _restart(machine, change, change.unit, seconds)
        except KubexpuError:
            outcome = f"but it does not answer with them either; see `journalctl -u {change.unit}`"
        if not isinstance(error, KubexpuError):
            raise
        raise KubexpuError(
            f"{change.unit} did not come back: {error}\nThe old files are back, {outcome}"
        ) from error


def _restart(machine: Machine, change: Reconfigure, unit: str, seconds: float) -> None:
    machine.run(("systemctl", "restart", unit))
    socket = str(machine.files.locate(change.socket))
    probe = _why_docker_is_silent if change.kind is Kind.DOCKER else _why_cri_is_silent
    asyncio.run(wait_until(lambda: probe(socket), seconds=seconds))


async def _why_docker_is_silent(socket: str) -> str | None:
    timeout = aiohttp.ClientTimeout(total=_CALL_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(socket)) as session,
            session.get("http://docker/_ping", timeout=timeout, raise_for_status=True),
        ):
            return None
    except (aiohttp.ClientError, TimeoutError):
        return f"nothing answers at {socket}"


async def _why_cri_is_silent(socket: str) -> str | None:
    """containerd runs on when its CRI plugin fails to load, so systemd's word is not enough."""
    async with grpc.aio.insecure_channel(f"unix://{socket}") as channel:
        for version in _CRI_VERSIONS:
            try:
                method = f"/runtime.{version}.RuntimeService/Version"
                await channel.unary_unary(method, bytes, bytes)(b"", timeout=_CALL_SECONDS)
            except grpc.aio.AioRpcError as error:
                if error.code() is not grpc.StatusCode.UNIMPLEMENTED:
                    return f"nothing answers at {socket}"
            else:
                return None
    return "it runs, but its CRI plugin has not loaded"
