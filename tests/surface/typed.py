"""Parses shell lines with the real command line, and runs nothing."""

import functools
import re
import shlex

import typer
from typer.core import TyperGroup

from kubexpu.cli.main import app


def commands_in(script):
    """Each simple command's words, without `sudo`, variables and redirections."""
    for inner in re.findall(r'"\$\(([^()"]*)\)', script):
        yield from commands_in(inner)
    pending = ""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(pending + line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens, pending = list(lexer), ""
        except ValueError:  # A quotation goes on.
            pending += line + "\n"
            continue
        yield from filter(None, map(_without_prefixes, _split(iter(tokens))))
    assert not pending, f"a quotation is not closed: {pending}"


def _split(tokens):
    words = []
    for token in tokens:
        if re.fullmatch(r"[<>&]*[<>][<>&]*", token):
            next(tokens)
        elif re.fullmatch(r"[|&;()<]+", token):
            yield words
            words = []
        else:
            words.append(token)
    yield words


def _without_prefixes(words):
    while words and re.fullmatch(r"sudo|env|do|then|!|\w+=.*", words[0], re.DOTALL):
        words = words[1:]
    return words


def our_arguments(words):
    """None for another program."""
    if words[0].rpartition("/")[2] in ("kubexpu", "kubectl-xpu"):
        return words[1:]
    return words[2:] if words[:2] == ["kubectl", "xpu"] else None


@functools.cache
def _root():
    return typer.main.get_command(app)


def parse(arguments):
    """The command's path and its values. Raises the error that a user would get."""
    command, name, context = _root(), "kubexpu", None
    if {"--install-completion", "--show-completion"} & set(arguments[:1]):  # They act at once.
        assert any(arguments == each.opts for each in command.params)
        return name, {}
    while True:
        for each in command.params:  # An example's files are the reader's.
            each.type_descriptor.parameter_info.exists = False
        try:
            context = command.make_context(name, list(arguments), parent=context)
        except typer.Exit:  # Help.
            return f"{context.command_path} {name}" if context else name, {}
        if not (isinstance(command, TyperGroup) and context._protected_args):
            assert getattr(command, "invoke_without_command", True), "a subcommand is missing"
            return context.command_path, context.params
        name, command, arguments = command.resolve_command(
            context, [*context._protected_args, *context.args]
        )
