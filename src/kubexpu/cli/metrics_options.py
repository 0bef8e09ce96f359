"""The flags by which both services are told how to serve their metrics."""

import ipaddress
from typing import Annotated

import typer

ALL_NAMES = "dcgm,npu,xpu,hami"

MetricsPort = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="PORT", help="Where /metrics is served; 0 for nowhere."),
]
MetricsNames = Annotated[
    str, typer.Option(help="Other exporters' metric names to serve as well, or none.")
]
MetricsAddresses = Annotated[
    list[str] | None,
    typer.Option(metavar="IP", help="Where to listen. Default: the node's address. Repeatable."),
]


def read_names(text: str) -> tuple[str, ...]:
    from kubexpu.model.metrics import FOREIGN_NAMES

    names = text.lower().replace(",", " ").split()
    for name in names:
        if name not in (*FOREIGN_NAMES, "kubexpu", "none"):
            problem = f"{name!r} is not among {', '.join(FOREIGN_NAMES)} and none"
            raise typer.BadParameter(problem, param_hint="--metrics-names")
    return tuple(name for name in FOREIGN_NAMES if name in names)


def read_addresses(texts: list[str] | None) -> tuple[str, ...]:
    try:
        addresses = (ipaddress.ip_address(text.strip("[] ")) for text in texts or ())
        return tuple(dict.fromkeys(map(str, addresses)))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--metrics-address") from None
