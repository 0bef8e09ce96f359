"""Serves one resource name to kubelet, and registers again whenever kubelet restarts."""

import asyncio
import errno
import logging
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, Protocol

import grpc

from kubexpu.agent.kubelet import messages_pb2 as pb
from kubexpu.errors import KubexpuError
from kubexpu.model.coexistence import OWN_SOCKET_PREFIX
from kubexpu.waiting import at_most

CHECK_SECONDS = 15
SHORTEST_ROUND_SECONDS = 1
HURRY_SECONDS = 120
HURRIED_CHECK_SECONDS = 0.005
OPTIONS = pb.Options(pre_start_required=True, get_preferred_allocation_available=True)

log = logging.getLogger(__name__)


class Backend(Protocol):
    def watch_devices(self, resource: str) -> AsyncIterator[Sequence[pb.Device]]: ...

    async def prefer(self, resource: str, request: pb.PreferenceRequest.Container) -> Sequence[str]:
        """Kubelet waits for this with no deadline, and admits no other pod meanwhile."""

    def allocate(self) -> pb.Allocation:
        """Must not fail: kubelet would fail the pod for good."""

    async def prepare(self, resource: str, ids: frozenset[str]) -> None:
        """A KubexpuError fails this start of the container, and kubelet tries again."""


class Precedence(Protocol):
    def may_serve(self, resource: str) -> bool:
        """Not while another plugin serves these cards, as of this very moment."""

    async def takeover(self, resource: str) -> None:
        """Returns when such a plugin next leaves."""


class DevicePlugin:
    def __init__(
        self,
        resource: str,
        backend: Backend,
        precedence: Precedence,
        directory: Path,
        warn: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        """`warn` is given the reason and the message of an event for the node."""
        self._warn = warn
        self._disk_is_full = False
        self._resource = resource
        self._backend = backend
        self._precedence = precedence
        self._socket = directory / f"{OWN_SOCKET_PREFIX}{resource.partition('/')[2]}.sock"
        self._kubelet_socket = directory / "kubelet.sock"
        self._watched = False
        self._hung_up = asyncio.Event()

    async def run(self) -> NoReturn:
        while True:
            await self._until_kubelet_listens()
            if not self._precedence.may_serve(self._resource):
                await self._precedence.takeover(self._resource)
                continue
            began = time.monotonic()
            # Kubelet does not hang up on a plugin that it has replaced.
            takeover = asyncio.create_task(self._precedence.takeover(self._resource))
            takeover.add_done_callback(lambda _: self._hung_up.set())
            # A starting kubelet deletes every plugin's socket before it makes its own.
            server = grpc.aio.server(handlers=[self._handlers()])
            try:
                server.add_insecure_port(f"unix:{self._socket}")
                await server.start()
                self._hung_up.clear()
                await self._register()
                await self._until_kubelet_leaves()
            except grpc.aio.AioRpcError as error:
                log.warning("registering %s: %s", self._resource, error.details())
            except RuntimeError as error:  # On a full disk, for one.
                log.warning("serving %s: %s", self._resource, error)
            finally:
                takeover.cancel()
                await server.stop(grace=None)
            await asyncio.sleep(began + SHORTEST_ROUND_SECONDS - time.monotonic())

    async def _until_kubelet_listens(self) -> None:
        """From 1.26.7 on, a kubelet that has just started fails for good each pod whose plugin is
        not back before it is admitted, unless all its card containers run. That leaves a moment."""
        hurry_until = time.monotonic() + HURRY_SECONDS
        while not _accepts(self._kubelet_socket):
            await asyncio.sleep(HURRIED_CHECK_SECONDS if time.monotonic() < hurry_until else 0.2)

    async def _until_kubelet_leaves(self) -> None:
        while not self._hung_up.is_set():
            with suppress(TimeoutError):
                await at_most(CHECK_SECONDS, self._hung_up.wait())
            if not (self._watched and self._socket.exists()):
                return

    async def _register(self) -> None:
        registration = pb.Registration(
            version="v1beta1",
            endpoint=self._socket.name,
            resource_name=self._resource,
            options=OPTIONS,
        )
        await call_kubelet(
            self._kubelet_socket, "/v1beta1.Registration/Register", registration.SerializeToString()
        )
        log.info("registered %s with kubelet", self._resource)

    def _handlers(self) -> grpc.GenericRpcHandler:
        methods = {
            "GetDevicePluginOptions": _unary(self._options),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list_and_watch),
            "GetPreferredAllocation": _unary(self._prefer),
            "Allocate": _unary(self._allocate),
            "PreStartContainer": _unary(self._pre_start),
        }
        return grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)

    async def _options(self, _: bytes) -> pb.Options:
        return OPTIONS

    async def _list_and_watch(self, *_: object) -> AsyncIterator[bytes]:
        self._watched = True
        try:
            async for devices in self._backend.watch_devices(self._resource):
                # Beside another plugin the stream falls silent, since kubelet would take our list
                # for that plugin's. It stays open, since its end would disconnect that plugin.
                if self._precedence.may_serve(self._resource):
                    yield pb.Devices(devices=devices).SerializeToString()
        finally:
            self._watched = False
            self._hung_up.set()

    async def _prefer(self, request: bytes) -> pb.DeviceIdsByContainer:
        reply = pb.DeviceIdsByContainer()
        for container in pb.PreferenceRequest.FromString(request).containers:
            try:
                ids = await self._backend.prefer(self._resource, container)
            except Exception:  # An error would fail the pod for good; no advice is harmless.
                log.exception("advising kubelet on %s", self._resource)
                ids = ()
            reply.containers.add(ids=ids)
        return reply

    async def _allocate(self, request: bytes) -> pb.Allocations:
        containers = pb.DeviceIdsByContainer.FromString(request).containers
        return pb.Allocations(containers=[self._backend.allocate() for _ in containers])

    async def _pre_start(self, request: bytes) -> pb.Empty:
        ids = frozenset(pb.DeviceIds.FromString(request).ids)
        try:
            await self._backend.prepare(self._resource, ids)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            problem = f"the node's disk is full ({error}); containers start once there is room"
            if not self._disk_is_full:
                self._warn("DiskFull", f"No new container can have {self._resource}: {problem}.")
            self._disk_is_full = True
            raise KubexpuError(problem) from error
        self._disk_is_full = False
        return pb.Empty()


async def call_kubelet(socket: Path, method: str, request: bytes, seconds: float = 15) -> bytes:
    async with grpc.aio.insecure_channel(f"unix:{socket}") as channel:
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method)
        return await call(request, timeout=seconds)


def _unary(answer: Callable[[bytes], Awaitable[Any]]) -> "grpc.RpcMethodHandler[bytes, bytes]":
    async def handle(request: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        try:
            reply: bytes = (await answer(request)).SerializeToString()
        except (KubexpuError, OSError) as error:
            # Kubelet puts this text in the pod's status and events.
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"kubexpu: {error}")
        return reply

    return grpc.unary_unary_rpc_method_handler(handle)


def _accepts(path: Path) -> bool:
    """A kubelet that was killed leaves its socket behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) == 0
