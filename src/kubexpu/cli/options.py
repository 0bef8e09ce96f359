"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
LeaseOption = Annotated[
    str, typer.Option(metavar="NAMESPACE/NAME", help="The Lease of the scheduler's replicas.")
]
UsersKubeconfig = Annotated[
    Path | None, typer.Option(help="Default: your own, or else that of the sandbox.")
]


def namespaced(text: str, option: str) -> tuple[str, str]:
    if not (parts := re.fullmatch(r"([a-z0-9-]+)/([a-z0-9.-]+)", text)):
        raise typer.BadParameter(f"{text} is not NAMESPACE/NAME", param_hint=option)
    return parts[1], parts[2]
