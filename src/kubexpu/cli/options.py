"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from kubexpu.errors import UsageError

JsonOption = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
LeaseOption = Annotated[
    str, typer.Option(metavar="NAMESPACE/NAME", help="The Lease of the scheduler's replicas.")
]
UsersKubeconfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Default: your own, or else the sandbox's.")
]


def namespaced(text: str, option: str) -> tuple[str, str]:
    if not (parts := re.fullmatch(r"([a-z0-9-]+)/([a-z0-9.-]+)", text)):
        raise typer.BadParameter(f"{text} is not NAMESPACE/NAME", param_hint=option)
    return parts[1], parts[2]


def has_subcommand(context: typer.Context) -> bool:
    """An option before it would be lost, so that `setup --dry-run runtime` changed the host."""
    sources = map(context.get_parameter_source, context.params)
    if context.invoked_subcommand and any(each and each.name == "COMMANDLINE" for each in sources):
        raise UsageError(f"put the options after `{context.invoked_subcommand}`")
    return context.invoked_subcommand is not None
