"""`kubexpu doctor`."""

import typer

app = typer.Typer(
    help="Find the first broken layer between a card and a pod. Changes nothing.",
    rich_markup_mode=None,
)
