"""Settings that a pod may carry as an annotation or as a label, since vendors use both."""

import reprlib
from collections.abc import Iterable, Iterator

from kubexpu.model.dialects.containers import Fields, section
from kubexpu.model.dialects.problems import Keys, Problem


def marks(metadata: Fields, *names: str) -> Iterator[tuple[Keys, str]]:
    """Where each is written, and its value, in the order of the names."""
    places = [(place, section(metadata, place)) for place in ("annotations", "labels")]
    for name in names:
        for place, values in places:
            if (value := values.get(name)) is not None:
                yield ("metadata", place, name), str(value)


def unknown_value(keys: Keys, value: str, known: Iterable[str]) -> Problem:
    cause = f"{keys[-1]} is {reprlib.repr(value)}"
    return Problem(cause=cause, fix=f"write one of {', '.join(known)}", keys=keys)
