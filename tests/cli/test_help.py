import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from surface.typed import commands_in, our_arguments, parse
from typer.testing import CliRunner

from kubexpu.cli.main import app
from tools.commands import every_command

COMMANDS = every_command()
REPORT_NOTHING = {
    *("kubexpu", "kubexpu sandbox"),
    *("kubexpu agent", "kubexpu scheduler"),
    *("kubexpu run", "kubexpu sandbox kubectl", "kubexpu sandbox exec"),
    *("kubexpu cluster", "kubexpu sandbox helm"),
    "kubexpu monitoring",
}


def imported_by(statement):
    script = f"import sys\ntry: {statement}\nfinally: print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return {name for name in result.stderr.split() if name.split(".")[0] not in STANDARD}


STANDARD = sys.stdlib_module_names - {"asyncio", "ssl", "email", "logging"}


def test_help_imports_no_command_and_no_library_but_typer():
    ours = imported_by("from kubexpu.cli.main import app; app(['--help'])")
    ours = {name for name in ours - imported_by("import typer") if not name.startswith("typer.")}
    parts = ("main", "catalogue", "completion", "ending", "help", "output")
    assert ours == {
        "kubexpu",
        "kubexpu.errors",
        "kubexpu.cli",
        *(f"kubexpu.cli.{p}" for p in parts),
    }


def test_no_command_imports_its_machinery_before_it_runs():
    loading = "from kubexpu.cli import catalogue; list(map(catalogue.load, catalogue.ENTRIES))"
    loaded = imported_by(loading) - imported_by("import typer, msgspec, logging")
    light = r"typer\..*|kubexpu(\.(errors|cli.*|model.*))?"
    assert {name for name in loaded if not re.fullmatch(light, name)} == set()


@pytest.mark.parametrize("path", COMMANDS)
def test_help_ends_with_examples_that_parse_and_call_the_command(path):
    result = CliRunner().invoke(app, [*path.split()[1:], "--help"], prog_name="kubexpu")
    assert result.exit_code == 0
    assert result.output.startswith(f"Usage: {path} [OPTIONS]")
    examples = re.search(r"^Examples?:\n((  \S.*\n)+)", result.output, re.MULTILINE)[1]
    for line in examples.splitlines():
        calls = [our_arguments(words) for words in commands_in(line)]
        called = [parse(arguments)[0] for arguments in calls if arguments is not None]
        assert any(f"{each} ".startswith(f"{path} ") for each in called), line


def test_every_command_that_reports_takes_json():
    lacking = {
        path
        for path, command in COMMANDS.items()
        if not any("--json" in each.opts for each in command.params)
    }
    assert lacking == REPORT_NOTHING


def test_the_version_is_the_packages():
    assert CliRunner().invoke(app, ["--version"]).output == f"kubexpu {version('kubexpu')}\n"
