"""`kubexpu check`: what manifests ask for, and what the webhook would refuse."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubexpu.cli.output import print_json, printable

if TYPE_CHECKING:
    from kubexpu.kube.checking import Accepted

Row = dict[str, Any]


def check(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="YAML or JSON; - is standard input.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the requests as JSON.")] = False,
) -> None:
    """Validate the card requests in manifests, without a cluster.

    Example: kubexpu check deployment.yaml
    Example: kubectl get deployment web -o yaml | kubexpu check - --json
    """
    from kubexpu.kube.checking import Accepted, check_file

    rows: list[Row] = []
    status = 0
    for name in files:
        shown = "<stdin>" if name == "-" else name
        try:
            with (
                contextlib.nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb")
            ) as file:
                results = list(check_file(file))
        except OSError as error:
            _complain(shown, f"{error.strerror}; name a manifest file, or - for standard input")
            status = 2
            continue
        for result in results:
            if isinstance(result, Accepted):
                rows.append(_row(shown, result))
                continue
            place = f"{shown}:{result.line}" if result.line else shown
            _complain(place, None if result.refused else "note", result.object, result.message)
            status = max(status, int(result.refused))

    if as_json:
        print_json(rows)
    elif rows:
        _print_table(rows)
    elif not status:
        print("No container asks for cards.")
    raise typer.Exit(status)


def _row(file: str, accepted: "Accepted") -> Row:
    request = accepted.request
    return {
        "file": file,
        "object": accepted.object,
        "path": accepted.path,
        "container": request.container,
        "role": request.role,
        "vendor": request.vendor,
        "kind": request.chips.kind,
        "cards": request.cards,
        "memory_mib": request.memory_mib,
        "memory_percent": request.memory_percent if request.memory_mib is None else None,
        "core_percent": request.core_percent,
        "time_sliced": request.time_sliced,
        "partition": request.partition,
    }


def _print_table(rows: list[Row]) -> None:
    from rich.cells import cell_len

    table = [["FILE", "OBJECT", "CONTAINER", "CARDS", "MEMORY", "CORES"], *map(_cells, rows)]
    # Columns are never wrapped or cut, so that the output can be searched.
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
        typer.echo("  ".join(padded).rstrip())


def _cells(row: Row) -> list[str]:
    role = "" if row["role"] == "app" else f" ({row['role']})"
    card = (row["partition"] or row["kind"] or row["vendor"]).rpartition("/")[2]
    memory = f"{row['memory_mib']} MiB" if row["memory_mib"] else f"{row['memory_percent']}%"
    cores = f"{row['core_percent']}%" if row["core_percent"] else "shared"
    cells = (row["file"], row["object"], row["container"] + role, f"{row['cards']} x {card}")
    return [*map(printable, cells), memory, cores]


def _complain(*parts: str | None) -> None:
    typer.echo(printable(": ".join(filter(None, parts))), err=True)
