"""The `kubexpu` command. Commands import their machinery when they run, so help is quick."""

import os
import sys

import typer

from kubexpu.cli import doctor, sandbox, services, setup
from kubexpu.cli.check import check
from kubexpu.cli.cordon import cordon, uncordon
from kubexpu.cli.dashboard import dashboard
from kubexpu.cli.demo import demo
from kubexpu.cli.explain import explain
from kubexpu.cli.inspect import inspect
from kubexpu.cli.monitoring import monitoring
from kubexpu.cli.run import run
from kubexpu.cli.simulate import simulate
from kubexpu.cli.top import top
from kubexpu.cli.verify import verify
from kubexpu.errors import KubexpuError, UsageError

app = typer.Typer(
    help="NVIDIA GPUs and Huawei Ascend NPUs under Kubernetes.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(check)
app.command()(explain)
app.command()(top)
app.command()(dashboard)
app.command()(cordon)
app.command()(uncordon)
app.command(context_settings={"allow_interspersed_args": False})(run)
app.add_typer(doctor.app, name="doctor")
app.command()(inspect)
app.add_typer(setup.app, name="setup")
app.command()(verify)
app.command()(simulate)
app.command()(monitoring)
app.add_typer(sandbox.app, name="sandbox")
app.command()(services.agent)
app.command()(services.scheduler)


def main() -> None:
    try:
        app()
    except Exception as error:
        if os.environ.get("KUBEXPU_DEBUG"):
            raise
        message = str(error)
        if not isinstance(error, KubexpuError | OSError):
            message = f"internal error: {error!r}; set KUBEXPU_DEBUG=1 for the traceback"
        print(f"kubexpu: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
