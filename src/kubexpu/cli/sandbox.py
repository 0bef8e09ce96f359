"""`kubexpu sandbox`: a real local cluster on simulated cards."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kubexpu.cli.options import JsonOption
from kubexpu.errors import KubexpuError

if TYPE_CHECKING:
    from kubexpu.sandbox.layout import Layout

app = typer.Typer(help="A real local Kubernetes with simulated cards.", no_args_is_help=True)

Node = Annotated[str, typer.Argument(help="Such as node-0.")]


@app.command(epilog="Example: kubexpu sandbox up --nodes a100,910b")
def up(
    nodes: Annotated[
        str, typer.Option(metavar="MODEL,...", help="A simulated server for each node.")
    ],
    kubernetes: Annotated[
        str | None, typer.Option(metavar="VERSION", help="A version that conda-forge has.")
    ] = None,
    runtime: Annotated[
        str,
        typer.Option(
            help="containerd, containerd-nocdi, containerd-1.6 or docker; "
            "one for all nodes, or one for each."
        ),
    ] = "containerd",
    as_json: JsonOption = False,
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Also start a Prometheus that scrapes kubexpu.")
    ] = False,
    without_kubexpu: Annotated[
        bool, typer.Option("--without-kubexpu", help="Leave installing kubexpu to you and Helm.")
    ] = False,
    pod_security: Annotated[
        Literal["privileged", "baseline", "restricted"],
        typer.Option(help="The level enforced in namespaces that name none."),
    ] = "privileged",
) -> None:
    """Start a cluster, and return when its nodes offer their cards."""
    from kubexpu.cli.output import print_json, progress
    from kubexpu.sandbox import cluster
    from kubexpu.sandbox.layout import DEFAULT_KUBERNETES, Layout, PodSecurity
    from kubexpu.sandbox.prometheus import url_of
    from kubexpu.sandbox.teardown import exclusively

    layout = Layout.default()
    planned = cluster.plan_nodes(_split(nodes), _split(runtime))
    with exclusively(layout), progress() as report:
        cluster.up(
            layout,
            planned,
            kubernetes=kubernetes or DEFAULT_KUBERNETES,
            prometheus=prometheus,
            with_kubexpu=not without_kubexpu,
            pod_security=PodSecurity(pod_security),
            progress=report,
        )
    planned = layout.read_plan().nodes
    if as_json:
        rows = [
            {"name": each.name, "model": each.model, "runtime": each.runtime} for each in planned
        ]
        print_json(
            {
                "simulated": True,
                "kubeconfig": str(layout.kubeconfig),
                "nodes": rows,
                "prometheus": url_of(layout),
            }
        )
        return
    for node in planned:
        print(f"{node.name}: a simulated {node.model} server, on {node.runtime}")
    if prometheus:
        print(f"Prometheus is at {url_of(layout)}")
    print(f"Use `kubexpu sandbox kubectl -- ARGS`, or KUBECONFIG={layout.kubeconfig}")


@app.command(
    epilog="Example: kubexpu sandbox kubectl -- get nodes",
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
)
def kubectl(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run kubectl against the sandbox."""
    command = [*_running().kubectl(), *(arguments or ())]
    os.execv(command[0], command)


@app.command(
    epilog="Example: kubexpu sandbox helm -- list --all-namespaces",
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
)
def helm(
    arguments: Annotated[list[str] | None, typer.Argument(help="Helm's own, after --.")] = None,
) -> None:
    """Run Helm against the sandbox."""
    from kubexpu.cli.output import progress
    from kubexpu.sandbox.helm import fetch_helm, helm_command

    layout = _running()
    with progress() as report:
        command = [*helm_command(layout, fetch_helm(report)), *(arguments or ())]
    os.execvp(command[0], command)


@app.command(epilog="Example: kubexpu sandbox load image.tar")
def load(
    archive: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="An image's archive.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Import an image on every node."""
    from kubexpu.cli.output import print_json, printable, progress
    from kubexpu.sandbox.machines import load_image

    layout = _running()
    with progress() as report:
        report(f"Importing {printable(archive.name)}")
        load_image(layout, archive)
    nodes = [node.name for node in layout.read_plan().nodes]
    if as_json:
        print_json({"nodes": nodes})
    else:
        print(f"The image is on {', '.join(nodes)}.")


@app.command(name="exec", epilog="Example: kubexpu sandbox exec node-0 -- npu-smi info")
def execute(node: Node, command: Annotated[list[str], typer.Argument()]) -> None:
    """Run a command on a node, as root."""
    from kubexpu.sandbox.machines import command_on

    line = command_on(_running(), node, command)
    os.execvp(line[0], line)


@app.command(epilog="Example: kubexpu sandbox reboot node-0")
def reboot(node: Node, as_json: JsonOption = False) -> None:
    """Cut a node's power, and let it boot again."""
    from kubexpu.cli.output import print_json
    from kubexpu.sandbox import machines

    machines.reboot(_running(), node)
    if as_json:
        print_json({"rebooting": node})
    else:
        print(f"{node} is rebooting.")


@app.command(epilog="Example: kubexpu sandbox fault node-0 3 80E01801")
def fault(
    node: Node,
    chip: Annotated[str, typer.Argument(help="Its index, or its id: Ascend910-3, GPU-...")],
    code: Annotated[
        str, typer.Argument(help="An Ascend code in hexadecimal or an Xid; lost, hang or clear.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Raise a fault on a simulated chip, or heal it."""
    from kubexpu.cli.output import print_json
    from kubexpu.sandbox import cards
    from kubexpu.sandbox.machines import find_node

    layout = _running()
    server, state = cards.server(find_node(layout, node).model), layout.cards(node)
    index = cards.find_chip(server, state, chip)
    code = cards.spell_fault(server, code)
    cards.inject_fault(state, index, code.removeprefix("Xid "))
    if as_json:
        print_json({"simulated": True, "node": node, "chip": index, "code": code})
    else:
        outcomes = {"clear": "is healed", "lost": "is lost", "hang": "hangs"}
        print(f"Simulated chip {index} of {node} {outcomes.get(code, f'reports {code}')}.")


@app.command(epilog="Example: kubexpu sandbox down")
def down(as_json: JsonOption = False) -> None:
    """Remove every trace of the sandbox, also after a crash."""
    from kubexpu.cli.output import print_json
    from kubexpu.sandbox import teardown
    from kubexpu.sandbox.layout import Layout

    layout = Layout.default()
    removed = teardown.down(layout) | teardown.down_abandoned_demo(layout)
    if as_json:
        print_json({"removed": removed})
    else:
        print("The sandbox is removed." if removed else "There is no sandbox.")


def _running() -> "Layout":
    from kubexpu.sandbox.layout import Layout
    from kubexpu.sandbox.teardown import is_running

    layout = Layout.default()
    if not is_running(layout):
        raise KubexpuError("no sandbox is up; start one with `kubexpu sandbox up --nodes a100`")
    return layout


def _split(text: str) -> list[str]:
    return [part.strip().lower() for part in text.split(",") if part.strip()]
