"""How a command ends: with a line that names the cause and an exit status, never a traceback."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kubexpu.cli.output import printable
from kubexpu.errors import KubexpuError, UsageError

INTERRUPTED = 130


@contextmanager
def ending_cleanly() -> Iterator[None]:
    _mend_streams()
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        if os.environ.get("KUBEXPU_DEBUG"):
            raise
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        _give_up_on_output()
        # A reader such as `head` has seen enough.
        if not isinstance(error, BrokenPipeError):
            with suppress(OSError):
                lines = f"kubexpu: {_message(error)}".split("\n")
                print(*map(printable, lines), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def ending_signals() -> list[signal.Signals]:
    """Besides Ctrl-C. One that is ignored, as under nohup, must stay so."""
    endings = (signal.SIGTERM, signal.SIGHUP)
    return [each for each in endings if signal.getsignal(each) is not signal.SIG_IGN]


@contextmanager
def ending_as_on_ctrl_c() -> Iterator[None]:
    """For work that clears up on its way out."""
    before = {each: signal.signal(each, signal.default_int_handler) for each in ending_signals()}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, KubexpuError | OSError) and str(error):
        return str(error).expandtabs()
    return f"internal error: {error!r}; set KUBEXPU_DEBUG=1 for the traceback"


def _mend_streams() -> None:
    """One may be closed, or in an encoding that lacks a character of a name or a drawing."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def _give_up_on_output() -> None:
    """Python would try what is left once more as it exits, and complain of that."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
