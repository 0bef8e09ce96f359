"""`kubexpu doctor`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.doctor_metrics import metrics, sandboxes_prometheus
from kubexpu.cli.findings import conclude
from kubexpu.cli.options import JsonOption, LeaseOption, UsersKubeconfig, has_subcommand, namespaced
from kubexpu.cli.output import printable, progress
from kubexpu.errors import KubexpuError, UsageError

if TYPE_CHECKING:
    from kubexpu.host.doctor.node import Node
    from kubexpu.host.doctor.report import Report
    from kubexpu.host.doctor.survey import Survey

app = typer.Typer(rich_markup_mode=None)
app.command()(metrics)


@app.callback(
    invoke_without_command=True, epilog="Example: sudo kubexpu doctor --local --bundle help.tar.gz"
)
def doctor(
    context: typer.Context,
    local: Annotated[bool, typer.Option("--local", help="Examine this host.")] = False,
    host_root: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Examine the host whose root is here."),
    ] = None,
    kubeconfig: UsersKubeconfig = None,
    log: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Examine a log; - is standard input. Repeatable."),
    ] = None,
    refresh: Annotated[
        bool,
        typer.Option("--refresh", help="Have the agents check their hosts again, by annotation."),
    ] = False,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write a .tar.gz with no secrets."),
    ] = None,
    patience: Annotated[
        float, typer.Option(min=1, max=600, metavar="SECONDS", help="What a driver gets to answer.")
    ] = 25,
    lease: LeaseOption = "kubexpu/kubexpu-scheduler",
    as_json: JsonOption = False,
) -> None:
    """Find the first broken layer between a card and a pod, with the evidence and the fix.

    It examines what the options name. With none, it examines this host and your cluster.
    """
    if has_subcommand(context):
        return
    if bundle:
        _check_place(bundle)
    of_host, of_cluster = local or host_root is not None, refresh or kubeconfig is not None
    unnamed = not (of_host or of_cluster or log)
    reports, node, survey = _logs(log or []), None, None
    with progress() as show:
        if of_host or unnamed:
            show("Examining this host")
            node, report = _host(host_root, patience)
            reports.append(report)
        if of_cluster or (unnamed and _has_cluster()):
            show("Examining the cluster")
            survey, more = _cluster(kubeconfig, namespaced(lease, "--lease"), refresh)
            # A workstation is no part of the question.
            if node and unnamed and not (report.first_broken or node.vendors):
                reports, node = [], None
            reports += more
    if bundle:
        from kubexpu.host.doctor.bundle import write_bundle

        write_bundle(bundle, reports, node, survey)
        typer.echo(f"Wrote the support bundle {printable(str(bundle))}", err=True)
    conclude(reports, as_json)


def _check_place(bundle: Path) -> None:
    """It takes the place of what is there, which might be a log or a device."""
    if not os.access(bundle.parent, os.W_OK):
        raise UsageError(f"cannot write in {bundle.parent}; give --bundle another place")
    from kubexpu.host.doctor.bundle import is_bundle

    if os.path.lexists(bundle) and not is_bundle(bundle):
        raise UsageError(f"{bundle} exists, and is no support bundle; give --bundle a new name")


def _logs(names: list[str]) -> "list[Report]":
    from kubexpu.host.doctor.logs import MOST_MIB, examine_log
    from kubexpu.host.pasted import read_pasted

    return [examine_log(name, read_pasted(name, MOST_MIB)) for name in names]


def _host(root: Path | None, patience: float) -> "tuple[Node, Report]":
    from kubexpu.host.doctor.examination import examine_host
    from kubexpu.host.doctor.node import Node
    from kubexpu.vendors.hostfiles import HostFiles

    node = Node(HostFiles(root or Path("/")), patience=patience, environment=os.environ)
    return node, examine_host(node)


def _has_cluster() -> bool:
    from kubexpu.cli.clusters import users_kubeconfig

    try:
        users_kubeconfig(None)
    except KubexpuError:
        return False
    return True


def _cluster(
    kubeconfig: Path | None, lease: tuple[str, str], refresh: bool
) -> "tuple[Survey | None, list[Report]]":
    import asyncio

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.host.doctor.cluster import visit

    kubeconfig = users_kubeconfig(kubeconfig)
    return asyncio.run(visit(kubeconfig, lease, sandboxes_prometheus(kubeconfig), refresh=refresh))
