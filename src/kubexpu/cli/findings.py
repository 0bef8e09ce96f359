"""How the `doctor` commands end."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import typer

from kubexpu.cli.output import print_json, printable

if TYPE_CHECKING:
    from kubexpu.host.doctor.report import Report


def conclude(reports: Sequence["Report"], as_json: bool) -> NoReturn:
    """Prints the reports, and exits with 1 if any has a finding."""
    from kubexpu.host.doctor.report import as_document, as_lines

    if as_json:
        print_json(as_document(reports))
    else:
        print("\n".join(map(printable, as_lines(reports))))
    raise typer.Exit(int(any(report.first_broken for report in reports)))
