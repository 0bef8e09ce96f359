import json

import pytest
from typer import Typer
from typer.testing import CliRunner

from kubexpu.cli import inspect as command


@pytest.fixture
def inspect():
    app = Typer()
    app.command()(command.inspect)

    def inspect(pasted, *options):
        return CliRunner().invoke(app, ["-", *options], pasted, catch_exceptions=False)

    return inspect


@pytest.fixture
def read(inspect):
    return lambda pasted: json.loads(inspect(pasted, "--json").stdout)
