"""The `kubexpu` command. Commands import their machinery when they run, so help is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import _click

from kubexpu.cli import catalogue
from kubexpu.cli.ending import ending_cleanly
from kubexpu.cli.help import Group

_COMPLETION_FLAGS = ("--install-completion", "--show-completion")


class _Root(Group):
    def list_commands(self, ctx: _click.Context) -> list[str]:
        return list(catalogue.ENTRIES)

    def get_command(self, ctx: _click.Context, cmd_name: str) -> _click.Command | None:
        # Typer suggests the nearest of those that are loaded.
        for name in [cmd_name] if cmd_name in catalogue.ENTRIES else catalogue.ENTRIES:
            self.add_command(self.commands.get(name) or catalogue.load(name))
        return self.commands.get(cmd_name)

    def parse_args(self, ctx: _click.Context, args: list[str]) -> list[str]:
        # Typer's own flags default to None, which it would import pydantic to validate.
        for flag in self.get_params(ctx):
            flag.default = False
        return super().parse_args(ctx, args)

    def invoke(self, ctx: _click.Context) -> object:
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            error.message = error.message.removeprefix("Value error, ")
            raise

    def contents(self) -> dict[str, list[tuple[str, str]]]:
        width = max(map(len, catalogue.ENTRIES))
        return {
            title: [(name.ljust(width), entry.summary) for name, entry in section.items()]
            for title, section in catalogue.SECTIONS.items()
        }


app = typer.Typer(
    cls=_Root,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kubexpu {version('kubexpu')}")
        raise typer.Exit


@app.callback(epilog="Exit status: 0 is fine, 1 a finding or a refusal, and 2 wrong use.")
def _kubexpu(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """NVIDIA GPUs and Huawei Ascend NPUs under Kubernetes.

    Example: kubexpu demo
    Example: kubexpu explain --help
    """


def main() -> None:
    program = "kubectl-xpu" if Path(sys.argv[0]).name == "kubectl-xpu" else "kubexpu"
    # A shell knows a program by its file's name.
    is_for_shell = sys.argv[1:2] and sys.argv[1] in _COMPLETION_FLAGS
    with ending_cleanly():
        app(
            prog_name=program if is_for_shell else program.replace("-", " "),
            complete_var=f"_{program}_COMPLETE".replace("-", "_").upper(),
        )
