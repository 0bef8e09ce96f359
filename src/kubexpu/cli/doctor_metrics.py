"""`kubexpu doctor metrics`: why cards' metrics do not arrive."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.findings import conclude
from kubexpu.cli.options import JsonOption, UsersKubeconfig

if TYPE_CHECKING:
    from kubexpu.host.doctor.report import Report


def metrics(
    prometheus: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Default: those in the cluster, through the API server."),
    ] = None,
    node: Annotated[str | None, typer.Option(help="Default: every node with cards.")] = None,
    kubeconfig: UsersKubeconfig = None,
    as_json: JsonOption = False,
) -> None:
    """Follow the cards' metrics to Prometheus, and name the first broken hop with its fix.

    It knows kubexpu's agent, dcgm-exporter and npu-exporter.

    Example: kubexpu doctor metrics --prometheus http://127.0.0.1:9090
    """
    import asyncio

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.cli.output import progress
    from kubexpu.host.doctor.metrics.walk import Walk
    from kubexpu.kube.api import connect

    chosen = users_kubeconfig(kubeconfig)

    async def walk() -> "list[Report]":
        async with connect(chosen, from_afar=True) as api:
            return await Walk(api, prometheus or sandboxes_prometheus(chosen), node).reports()

    with progress() as report:
        report("Following the metrics")
        reports = asyncio.run(walk())
    conclude(reports, as_json)


def sandboxes_prometheus(kubeconfig: Path | None) -> str | None:
    """It is no pod, so it cannot be found in the cluster. It goes with the sandbox's kubeconfig."""
    import os

    from kubexpu.sandbox.layout import Layout
    from kubexpu.sandbox.prometheus import url_of

    path = (kubeconfig or Path(os.environ.get("KUBECONFIG", ""))).resolve()
    return url_of(layout) if path == (layout := Layout(path.parent)).kubeconfig else None
