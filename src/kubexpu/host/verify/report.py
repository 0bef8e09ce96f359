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


def not_checked(why: str) -> Finding:
    return Finding(Verdict.NOT_CHECKED, why)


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

    def lines(self) -> Iterable[str]:
        yield from (f"{name + ':':<16}{version}" for name, version in self.versions.items())
        yield ""
        for check in self.checks:
            subject = f"{check.vendor}: {check.name}" if check.vendor else check.name
            yield from paragraph(check.verdict, subject, check.detail)
        yield ""
        yield summary(self.checks)


def paragraph(verdict: Verdict, subject: str, detail: str) -> list[str]:
    indent = " " * 15
    # Names of flags, images and pods stay in one piece, so that they can be copied.
    wrapper = textwrap.TextWrapper(
        _WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return [f"{verdict.upper():<13}{subject}", *wrapper.wrap(detail)]


def summary(checks: Iterable[Check]) -> str:
    counts = Counter(check.verdict for check in checks)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])


def anonymous(message: str, chips: Iterable[Chip] = ()) -> str:
    """Another program's message, without the names of the host, the user's home and the cards."""
    names = {str(Path.home()): "~", socket.gethostname(): "<host>"}
    names |= {chip.uuid: f"<card {chip.index}>" for chip in chips}
    for name, replacement in names.items():
        if name.strip("/"):
            message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", replacement, message)
    return message
