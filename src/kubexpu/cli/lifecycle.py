"""`kubexpu cluster`: what the chart's hooks run."""

import re
from typing import Annotated

import typer

from kubexpu.cli.options import JsonOption, UsersKubeconfig
from kubexpu.cli.output import print_json, printable

app = typer.Typer(
    help="Steps before an install and after an uninstall. The chart runs them by itself.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Namespace = Annotated[str, typer.Option("--namespace", "-n", help="The one that kubexpu runs in.")]


@app.command(epilog="Example: kubexpu cluster prepare --namespace kubexpu")
def prepare(
    namespace: Namespace = "kubexpu",
    kubeconfig: UsersKubeconfig = None,
    as_json: JsonOption = False,
) -> None:
    """Have Pod Security admit the agent, in a namespace that is kubexpu's alone."""
    import asyncio

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.kube.api import connect
    from kubexpu.lifecycle.preparing import admit_agents

    async def run() -> bool:
        async with connect(users_kubeconfig(kubeconfig), from_afar=True) as api:
            return await admit_agents(api, namespace)

    _check_name(namespace, "--namespace")
    labelled = asyncio.run(run())
    if as_json:
        print_json({"namespace": namespace, "labelled": labelled})
    else:
        print(f"The namespace {namespace} {'now' if labelled else 'already'} admits the agent.")


@app.command(epilog="Example: kubexpu cluster clean --node node-0")
def clean(
    node: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this node, which has no agent now. Repeatable."),
    ] = None,
    namespace: Namespace = "kubexpu",
    wait_seconds: Annotated[
        int, typer.Option(min=0, help="How long kubexpu's pods have to end.")
    ] = 120,
    kubeconfig: UsersKubeconfig = None,
    as_json: JsonOption = False,
) -> None:
    """Remove the agents' labels and annotations from the nodes, and the scheduler's objects."""
    import asyncio

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.cli.output import progress
    from kubexpu.kube.api import connect
    from kubexpu.kube.installation import DEFAULT_LEASE, find_lease
    from kubexpu.lifecycle.cleaning import clean_cluster, clean_nodes
    from kubexpu.model.units import counted

    async def run() -> list[str]:
        async with connect(users_kubeconfig(kubeconfig), from_afar=True) as api:
            lease = await find_lease(api, (namespace, DEFAULT_LEASE[1]))
            if node:
                return await clean_nodes(api, lease[0], node, wait_seconds)
            return await clean_cluster(api, lease, wait_seconds)

    _check_name(namespace, "--namespace")
    for name in node or ():
        _check_name(name, "--node")
    with progress() as report:
        report("Waiting for kubexpu's pods to end")
        cleaned = asyncio.run(run())
    if as_json:
        print_json({"cleaned": cleaned})
    else:
        print(f"Cleaned {counted(len(cleaned), 'node')}.")


def _check_name(name: str, option: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", name):
        message = f"'{printable(name)}' is not a name that Kubernetes allows"
        raise typer.BadParameter(message, param_hint=option)
