"""The agent's small files, none of which it cannot do without."""

import logging
from pathlib import Path
from typing import TypeVar

import msgspec

from kubexpu.files import write_atomically
from kubexpu.inputs import read_state

T = TypeVar("T", bound=msgspec.Struct)

log = logging.getLogger(__name__)


def read_stored(path: Path, kind: type[T], if_damaged: str = "it will be made anew") -> T:
    """The defaults, where it is absent or damaged."""
    try:
        return read_state(path, kind)
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        log.error("%s is damaged, so %s: %s", path, if_damaged, error)
    return kind()


def write_stored(path: Path, content: msgspec.Struct) -> None:
    try:
        write_atomically(path, msgspec.json.encode(content, order="deterministic"))
    except OSError as error:
        log.error("%s was not written, so a restart will forget it: %s", path, error)
