"""What is wrong with a request, and how to mend it."""

from collections.abc import Iterable

from msgspec import Struct

from kubexpu.errors import KubexpuError

Keys = tuple[str | int, ...]
"""The way to a value through mappings and lists."""

LONGEST_NAME = 317
"""In Kubernetes: a domain, a slash and 63 characters."""


def shortened(name: str) -> str:
    """For a name that many messages repeat, and that would multiply its length by their number."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 3]}..."


class Problem(Struct, frozen=True, kw_only=True):
    container: str | None = None
    """None when the problem is the pod's."""
    cause: str
    fix: str
    keys: Keys
    """From the pod to the value at fault, so it starts with `metadata` or `spec`."""

    def __str__(self) -> str:
        where = "" if self.container is None else f'container "{self.container}": '
        return f"{where}{self.cause}; {self.fix}"


class InvalidRequest(KubexpuError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        # One line, because the API server and events show nothing else well.
        return ". ".join(map(str, self.problems))
