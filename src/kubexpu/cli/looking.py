"""What `top` and `dashboard` have in common."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.options import namespaced
from kubexpu.cli.output import printable

if TYPE_CHECKING:
    from kubexpu.overview.session import Settings

NamespaceOption = Annotated[
    str | None,
    typer.Option("--namespace", "-n", help="Only this one's pods. Default: all that you may list."),
]
AgentPortOption = Annotated[
    int, typer.Option(min=1, max=65535, metavar="PORT", help="The agents' --metrics-port.")
]
IdleAfterOption = Annotated[
    int,
    typer.Option(min=0, metavar="SECONDS", help="How long a container runs before it can be idle."),
]


def settings_of(
    kubeconfig: Path | None, namespace: str | None, lease: str, agent_port: int, idle_after: int
) -> "Settings":
    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.overview.session import Settings

    if namespace is not None and not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        message = f"'{printable(namespace)}' is not the name of a namespace"
        raise typer.BadParameter(message, param_hint="--namespace")
    return Settings(
        lease=namespaced(lease, "--lease"),
        kubeconfig=users_kubeconfig(kubeconfig),
        namespace=namespace,
        agent_port=agent_port,
        idle_after_seconds=idle_after,
    )
