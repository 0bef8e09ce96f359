"""How help reads. The reference page is written from the same pieces."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from typer._click import Context, HelpFormatter
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from kubexpu.cli.completion import offer_values

Parameter = TyperArgument | TyperOption

_EXAMPLE = re.compile(r"(?:^\x08\n)?^Example: (.+)\n?", re.MULTILINE)
_CALL = re.compile(r"(?:^|(?<=\| )|(?<=\$\()|(?<=sudo ))kubexpu(?= )")


class Described(NamedTuple):
    spelling: str
    """`-n, --namespace NAME`"""
    meaning: str
    default: str
    rules: tuple[str, ...]


def describe(parameter: Parameter) -> Described:
    default = parameter.default
    if isinstance(parameter, TyperArgument):
        spelling = value_name(parameter)
    elif parameter.is_flag:
        spelling = ", ".join(sorted((*parameter.opts, *parameter.secondary_opts), key=len))
        default = parameter.opts[0] if default and parameter.secondary_opts else None
    else:
        spelling = f"{', '.join(sorted(parameter.opts, key=len))} {value_name(parameter)}"
    shown = "" if default is None else str(default)
    return Described(spelling, parameter.help or "", shown, tuple(_rules(parameter)))


def value_name(parameter: Parameter) -> str:
    kind = parameter.type_descriptor
    if parameter.metavar or isinstance(parameter, TyperArgument):
        name = parameter.metavar or parameter.name.upper()
        return name if parameter.nargs == 1 else name.removesuffix("...") + "..."
    if kind.choices:
        return "|".join(map(str, kind.choices))
    if "Path" in parameter.bare_type():
        return "PATH"
    if parameter.bare_type() in ("int", "float"):
        return "N"
    return parameter.name.rpartition("_")[2].upper()


def _rules(parameter: Parameter) -> Iterator[str]:
    if parameter.required and isinstance(parameter, TyperOption):
        yield "required"
    if parameter.max is not None:
        yield f"{parameter.min or 0} to {parameter.max}"
    elif parameter.min:
        yield f"at least {parameter.min}"
    if parameter.envvar:
        yield f"or set {parameter.envvar}"


class Command(TyperCommand):
    """Its examples come last and are never wrapped, so that they can be copied."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.examples = _take_examples(self)
        offer_values(parameters_of(self))
        if self.context_settings.get("ignore_unknown_options"):  # -h is for the other program.
            self.context_settings = {**self.context_settings, "help_option_names": ["--help"]}

    def collect_usage_pieces(self, ctx: Context) -> list[str]:
        return usage_of(self)

    def format_options(self, ctx: Context, formatter: HelpFormatter) -> None:
        _write_parameters(self, ctx, formatter)

    def format_epilog(self, ctx: Context, formatter: HelpFormatter) -> None:
        _write_examples(self.examples, ctx, formatter)
        super().format_epilog(ctx, formatter)


class Group(TyperGroup):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.examples = _take_examples(self)
        offer_values(parameters_of(self))

    def collect_usage_pieces(self, ctx: Context) -> list[str]:
        return usage_of(self)

    def format_options(self, ctx: Context, formatter: HelpFormatter) -> None:
        for title, rows in self.contents().items():
            with formatter.section(title):
                formatter.write_dl(rows)
        _write_parameters(self, ctx, formatter)

    def format_epilog(self, ctx: Context, formatter: HelpFormatter) -> None:
        _write_examples(self.examples, ctx, formatter)
        super().format_epilog(ctx, formatter)

    def contents(self) -> dict[str, list[tuple[str, str]]]:
        """Each subcommand's name and summary, under headings."""
        rows = [(name, each.get_short_help_str(200)) for name, each in self.commands.items()]
        return {"Commands": rows}


def parameters_of(command: Command | Group) -> list[Parameter]:
    return [each for each in command.params if isinstance(each, Parameter)]


def usage_of(command: Command | Group) -> list[str]:
    """What follows the command's name."""
    pieces = []
    for each in parameters_of(command):
        if isinstance(each, TyperArgument):
            pieces.append(value_name(each) if each.required else f"[{value_name(each)}]")
        elif each.required:
            pieces.insert(0, f"{each.opts[0]} {value_name(each)}")
    if isinstance(command, Group):
        pieces.append("[COMMAND]" if command.invoke_without_command else "COMMAND")
    return ["[OPTIONS]", *pieces]


def _take_examples(command: Command | Group) -> list[str]:
    examples = _EXAMPLE.findall(f"{command.help or ''}\n{command.epilog or ''}")
    command.help = _EXAMPLE.sub("", command.help or "").strip()
    command.epilog = _EXAMPLE.sub("", command.epilog or "").strip()
    return examples


def _write_parameters(command: Command | Group, ctx: Context, formatter: HelpFormatter) -> None:
    sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
    for each in parameters_of(command):
        spelling, meaning, default, rules = describe(each)
        notes = "; ".join(filter(None, (default and f"default: {default}", *rules)))
        text = f"{meaning} [{notes}]".strip() if notes else meaning
        if not each.hidden and (text or isinstance(each, TyperOption)):
            title = "Options" if isinstance(each, TyperOption) else "Arguments"
            sections[title].append((spelling, text))
    sections["Options"].append((", ".join(ctx.help_option_names), "Show this help."))
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, col_max=26)


def _write_examples(examples: list[str], ctx: Context, formatter: HelpFormatter) -> None:
    program = ctx.find_root().info_name or "kubexpu"
    with formatter.section("Examples" if len(examples) > 1 else "Example"):
        for example in examples:
            formatter.write("  " + _CALL.sub(program, example))
            formatter.write("\n")
