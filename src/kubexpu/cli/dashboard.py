"""`kubexpu dashboard`: what `top` shows, as a page."""

import json
import signal
import socket
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.ending import ending_signals
from kubexpu.cli.looking import AgentPortOption, IdleAfterOption, NamespaceOption, settings_of
from kubexpu.cli.options import JsonOption, LeaseOption, UsersKubeconfig

if TYPE_CHECKING:
    from kubexpu.overview.session import Settings

DEFAULT_PORT = 9480

PortOption = Annotated[
    int, typer.Option(min=0, max=65535, metavar="PORT", help="On 127.0.0.1; 0 for any free one.")
]
OpenOption = Annotated[bool, typer.Option("--open/--no-open", help="Open it in your browser.")]


def dashboard(
    port: PortOption = DEFAULT_PORT,
    open_browser: OpenOption = True,
    namespace: NamespaceOption = None,
    idle_after: IdleAfterOption = 300,
    kubeconfig: UsersKubeconfig = None,
    lease: LeaseOption = "kubexpu/kubexpu-scheduler",
    agent_port: AgentPortOption = 9400,
    as_json: JsonOption = False,
) -> None:
    """Serve a read-only page of the cluster's cards to this machine, until interrupted.

    Example: kubexpu dashboard --namespace vision --port 8080
    """
    from kubexpu.overview.server import listen
    from kubexpu.sandbox.layout import Layout

    settings = settings_of(kubeconfig, namespace, lease, agent_port, idle_after)
    simulated = settings.kubeconfig == Layout.default().kubeconfig
    with listen(port) as listener:
        serve(settings, listener, simulated=simulated, open_browser=open_browser, as_json=as_json)


def serve(
    settings: "Settings",
    listener: socket.socket,
    *,
    simulated: bool,
    open_browser: bool,
    as_json: bool,
) -> None:
    """Returns at Ctrl-C, or when it is asked to end."""
    import asyncio

    from kubexpu.overview.composer import Composer
    from kubexpu.overview.dashboard import Dashboard
    from kubexpu.overview.server import serving
    from kubexpu.overview.session import surveying

    async def run() -> None:
        async with surveying(settings, live=True) as survey:
            composer = Composer(settings.idle_after_seconds)
            board = Dashboard(survey, composer, settings.namespace, simulated)
            async with serving(board.sheet, listener) as url:
                ended = asyncio.Event()
                for ending in (signal.SIGINT, *ending_signals()):
                    asyncio.get_running_loop().add_signal_handler(ending, ended.set)
                said = f"The dashboard is at {url} until you press Ctrl-C."
                print(json.dumps({"url": url}) if as_json else said, flush=True)
                if open_browser and not as_json:
                    _open(url)
                await ended.wait()

    asyncio.run(run())


def _open(url: str) -> None:
    """Only on a desktop: elsewhere a text browser would take over the terminal."""
    import os
    import sys
    import threading
    import webbrowser

    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.stdout.isatty() and (has_screen or sys.platform == "darwin"):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
