"""The command line: its surface, and its page."""

from collections.abc import Iterator

import typer
from typer.core import TyperArgument

from kubexpu.cli import catalogue
from kubexpu.cli.help import Command, Group, Parameter, describe, parameters_of, usage_of
from kubexpu.cli.main import app
from tools.markdown import code, table


def every_command() -> dict[str, Command | Group]:
    """By the words that call it, such as `kubexpu sandbox up`."""
    root = typer.main.get_command(app)
    assert isinstance(root, Group)
    found: dict[str, Command | Group] = {"kubexpu": root}
    for name in catalogue.ENTRIES:
        command = found[f"kubexpu {name}"] = catalogue.load(name)
        for word, each in command.commands.items() if isinstance(command, Group) else ():
            assert isinstance(each, Command)
            found[f"kubexpu {name} {word}"] = each
    return found


def surface() -> Iterator[str]:
    for path, command in every_command().items():
        yield path
        arguments = [each for each in parameters_of(command) if isinstance(each, TyperArgument)]
        for each in parameters_of(command):
            name = f"argument {arguments.index(each) + 1}" if each in arguments else each.opts[0]
            yield from (f"{path} {name} {fact}" for fact in _facts(each))


def _facts(parameter: Parameter) -> Iterator[str]:
    """Each is something that a script may rely on."""
    is_argument = isinstance(parameter, TyperArgument)
    is_flag = getattr(parameter, "is_flag", False)
    default = describe(parameter).default
    yield ("is a switch" if is_flag else "takes a value") + (
        f", by default {default}" * bool(default)
    )
    if not is_argument:
        yield from (f"is also {each}" for each in (*parameter.opts[1:], *parameter.secondary_opts))
    if not (parameter.required or is_flag or default):
        yield "may be left out"
    if parameter.multiple or parameter.nargs != 1:
        yield "may be repeated"
    if parameter.min is not None or parameter.max is not None:
        yield f"runs from {parameter.min} to {parameter.max or 'any'}"
    if parameter.envvar:
        yield f"is read from {parameter.envvar}"
    yield from (f"may be {each}" for each in parameter.type_descriptor.choices or ())


def contents() -> Iterator[str]:
    rows = (
        (title, " · ".join(f"[{name}](#kubexpu-{name})" for name in section))
        for title, section in catalogue.SECTIONS.items()
    )
    yield from table(("For", "Commands"), rows)


def page() -> Iterator[str]:
    for path, command in list(every_command().items())[1:]:
        yield f"{'#' * len(path.split())} {path}"
        yield from ("", code(" ".join((path, *usage_of(command)))), "")
        yield from _prose(command.help or "")
        if rows := [_row(each) for each in parameters_of(command) if _is_worth_a_row(each)]:
            yield from (*table(("Takes", "Default", "Meaning"), rows), "")
        yield from ("```sh", *command.examples, "```", "")


def _prose(text: str) -> Iterator[str]:
    """A paragraph that help does not wrap is a list of words and their meanings."""
    paragraphs = text.split("\n\n")
    yield from (" ".join(" ".join(p for p in paragraphs if not p.startswith("\b")).split()), "")
    for paragraph in (each for each in paragraphs if each.startswith("\b")):
        pairs = (line.partition("  ") for line in paragraph.splitlines()[1:])
        yield from (f"- {code(word)}: {meaning.strip()}" for word, _, meaning in pairs)
        yield ""


def _is_worth_a_row(parameter: Parameter) -> bool:
    return not parameter.hidden and bool(parameter.help or not isinstance(parameter, TyperArgument))


def _row(parameter: Parameter) -> tuple[str, str, str]:
    spelling, meaning, default, rules = describe(parameter)
    return code(spelling), code(default), f"{meaning} ({'; '.join(rules)})" if rules else meaning
