"""What is still to do, and how to take back what is done."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.host.setup.machine import SETUP_DIR, Machine
from kubexpu.host.setup.request import Request
from kubexpu.host.setup.steps import Step
from kubexpu.inputs import read_state

VERSION = 1
JOURNAL = f"{SETUP_DIR}/journal.json"


class _Header(msgspec.Struct):
    version: int


class Journal(msgspec.Struct, kw_only=True):
    version: int = VERSION
    request: Request = Request()
    todo: list[Step] = []
    undo: list[Step] = []
    """In the order in which they would be run."""
    undoing: bool = False
    """`todo` is an undo."""
    boot: str | None = None
    """The boot that has to end before the plan goes on."""


def read_journal(machine: Machine) -> Journal:
    try:
        path = machine.files.locate(JOURNAL)
        if (version := read_state(path, _Header).version) != VERSION:
            raise KubexpuError(f"{JOURNAL} has format {version}; use the kubexpu that wrote it")
        return read_state(path, Journal)
    except FileNotFoundError:
        return Journal()
    except PermissionError as error:
        raise KubexpuError(f"only root can read {JOURNAL}; run this with sudo") from error
    except ValueError as error:
        raise KubexpuError(
            f"{JOURNAL} is damaged ({error}); move it away to go on without a way to undo"
        ) from error


def write_journal(machine: Machine, journal: Journal) -> None:
    content = msgspec.json.format(msgspec.json.encode(journal))
    # It holds whole configuration files, with registries' passwords.
    write_atomically(machine.files.locate(JOURNAL), content, mode=0o600)


@contextmanager
def sole_use(machine: Machine) -> Iterator[None]:
    directory = machine.files.locate(SETUP_DIR)
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
    except PermissionError as error:
        raise KubexpuError("only root can set up a node; run this with sudo") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise KubexpuError("another `kubexpu setup` is at work on this node") from error
        yield
    finally:
        os.close(descriptor)
