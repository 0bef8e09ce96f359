"""The values that Tab offers, and completion under kubectl."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable
from functools import partial

from typer._click.shell_completion import CompletionItem
from typer.core import TyperArgument, TyperOption


def for_kubectl() -> None:
    """`kubectl_complete-xpu`, which kubectl runs with the words after `xpu`.

    It takes a candidate from each line, which is how Typer answers bash.
    """
    from kubexpu.cli.main import app

    words = ["kubexpu", *(sys.argv[1:] or [""])]
    os.environ["COMP_WORDS"], os.environ["COMP_CWORD"] = shlex.join(words), str(len(words) - 1)
    os.environ["_KUBEXPU_COMPLETE"] = "complete_bash"
    app(prog_name="kubexpu")


def _models() -> Iterable[str]:
    from kubexpu.sandbox.cards.servers import server_names

    return server_names()


def _runtimes() -> Iterable[str]:
    from kubexpu.sandbox.layout import Runtime

    return Runtime


def _parts() -> Iterable[str]:
    from kubexpu.monitoring.parts import Part

    return Part


def _exporters() -> Iterable[str]:
    from kubexpu.model.metrics import FOREIGN_NAMES

    return (*FOREIGN_NAMES, "none")


# By a parameter's name. None of them asks a cluster, since Tab must never hang.
_VALUES: dict[str, Callable[[], Iterable[str]]] = {
    "part": _parts,
    "runtime": _runtimes,
    "metrics_names": _exporters,
    "code": lambda: ("lost", "hang", "clear"),
}


def offer_values(parameters: Iterable[TyperArgument | TyperOption]) -> None:
    for each in parameters:
        values = _models if "MODEL" in (each.metavar or "") else _VALUES.get(each.name)
        if values:
            each.shell_complete = partial(_matching, values)  # type: ignore[method-assign]


def _matching(values: Callable[[], Iterable[str]], _: object, typed: str) -> list[CompletionItem]:
    """In a list with commas, the last is completed."""
    earlier, comma, last = typed.rpartition(",")
    return [CompletionItem(earlier + comma + each) for each in values() if each.startswith(last)]
