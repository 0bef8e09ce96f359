"""The first process of a sandbox: `python -m kubexpu.sandbox.hub DIRECTORY LISTENER_FD...`.

It runs the control plane and the registry, and the nodes' namespaces lie inside its own, so its
end is the end of everything.
"""

import asyncio
import os
import socket
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from kubexpu import linux
from kubexpu.kube.api import ApiError, connect
from kubexpu.sandbox import control_plane, network, product, prometheus
from kubexpu.sandbox.layout import API_ADDRESS, API_PORT, HUB_ADDRESS, REGISTRY_PORT, Layout
from kubexpu.sandbox.registry import serve_registry
from kubexpu.sandbox.supervisor import Supervisor, python_module
from kubexpu.waiting import wait_until

OWN_NAMESPACES = ["unshare", "--pid", "--fork", "--mount", "--mount-proc", "--uts", "--ipc"]


def main(directory: str, listener_fd: str, *further_fds: str) -> None:
    if os.getpid() != 1:
        sys.exit("the hub starts only in namespaces of its own; use `kubexpu sandbox up`")
    listeners = [socket.socket(fileno=int(fd)) for fd in (listener_fd, *further_fds)]
    for listener in listeners:
        listener.set_inheritable(False)
    layout = Layout(Path(directory))
    linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")
    network.build_network(layout.read_plan().nodes)
    asyncio.run(_serve(layout, *listeners))


async def _serve(
    layout: Layout, listener: socket.socket, for_prometheus: socket.socket | None = None
) -> None:
    plan, supervisor = layout.read_plan(), Supervisor(layout.logs)
    supervisor.start("etcd", control_plane.etcd(layout))
    supervisor.start("kube-apiserver", control_plane.api_server(layout))

    await serve_registry(layout.registry, HUB_ADDRESS, REGISTRY_PORT)

    async with connect(layout.pki / "admin.conf") as api:

        async def api_is_starting() -> str | None:
            try:
                await api.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:node")
                await api.get("/api/v1/namespaces/default")
            except ApiError as error:
                return str(error)
            return None

        await wait_until(api_is_starting, seconds=120)
        if plan.with_kubexpu:
            await product.install(api, layout)
        if for_prometheus and (program := plan.prometheus):
            supervisor.start("prometheus", await prometheus.install(api, layout, program))
            to_prometheus = partial(_relay, prometheus.ADDRESS, prometheus.PORT)
            await asyncio.start_server(to_prometheus, sock=for_prometheus)

    if nodes := plan.nodes:
        if plan.with_kubexpu:
            supervisor.start("kubexpu-scheduler", product.scheduler(layout))
        supervisor.start("kube-controller-manager", control_plane.controller_manager(layout))
        supervisor.start("kube-scheduler", control_plane.stock_scheduler(layout))
    for node in nodes:
        boot = python_module("kubexpu.sandbox.node", str(layout.directory), str(node.number))
        enter = ["nsenter", f"--net={network.namespace_of(node)}"]
        supervisor.start(node.name, [*enter, *OWN_NAMESPACES, *boot])

    # The listeners were made on the host's loopback. They are the only ways in, and none leads out.
    relay = await asyncio.start_server(partial(_relay, API_ADDRESS, API_PORT), sock=listener)
    await relay.serve_forever()


async def _relay(
    address: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(1 << 16):
                sink.write(data)
                await sink.drain()
        sink.close()

    with suppress(OSError):
        far_reader, far_writer = await asyncio.open_connection(address, port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
