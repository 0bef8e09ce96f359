"""What a verification found, in a form that is safe to publish."""

import enum
import re
import socket
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from kubexpu.model.chips import Chip, Vendor

_WIDTH = 100


class Verdict(enum.StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_CHECKED = "not checked"


class Finding(Struct, frozen=True):
    verdict: Verdict
    detail: str
    figures: dict[str, float] = {}


def judged(holds: bool, detail: str, **figures: float) -> Finding:
    return Finding(Verdict.PASSED if holds else Verdict.FAILED, detail, figures)


class Check(Struct, frozen=True, kw_only=True):
    name: str
    vendor: Vendor | None
    verdict: Verdict
    detail: str
    figures: dict[str, float] = {}


class Report(Struct, frozen=True, kw_only=True):
    versions: dict[str, str]
    checks: list[Check]

    @property
    def failed(self) -> bool:
        return any(check.verdict is Verdict.FAILED for check in self.checks)

    def summary(self) -> str:
        counts = Counter(check.verdict for check in self.checks)
        return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])

    def lines(self) -> Iterable[str]:
        yield from (f"{name + ':':<16}{version}" for name, version in self.versions.items())
        yield ""
        for check in self.checks:
            subject = f"{check.vendor}: {check.name}" if check.vendor else check.name
            yield f"{check.verdict.upper():<13}{subject}"
            indent = " " * 15
            yield textwrap.fill(
                check.detail, _WIDTH, initial_indent=indent, subsequent_indent=indent
            )
        yield ""
        yield self.summary()


def anonymous(message: str, chips: Iterable[Chip] = ()) -> str:
    """Another program's message, without the names of the host, the user's home and the cards."""
    names = {str(Path.home()): "~", socket.gethostname(): "<host>"}
    names |= {chip.uuid: f"<card {chip.index}>" for chip in chips}
    for name, replacement in names.items():
        if name.strip("/"):
            message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", replacement, message)
    return message
