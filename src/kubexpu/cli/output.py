"""How commands show progress and results."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def printable(text: str) -> str:
    """Names come from files, and must not be able to steer the terminal or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal; elsewhere, a line for each new step. Always on standard error."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    shown: set[str] = set()
    with console.status("") as status:

        def report(step: str) -> None:
            status.update(Text(step))
            if not console.is_terminal and step not in shown:
                shown.add(step)
                console.print(Text(step))

        yield report
