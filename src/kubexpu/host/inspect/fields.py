"""Single values of a table."""

import re

ABSENT = ("", "-", "--", "NA", "N/A")


def known(value: str | None) -> str | None:
    return None if value is None or value in ABSENT else value


def integer(value: str | None) -> int | None:
    return int(value) if value and re.fullmatch(r"-?[0-9]{1,18}", value) else None


def number(value: str | None) -> float | None:
    """A whole number stays one."""
    if value and re.fullmatch(r"-?[0-9]{1,18}\.[0-9]{1,18}", value):
        return float(value)
    return integer(value)


def key_of(title: str) -> str:
    """`HBM-Usage(MB)` is `hbmusage`."""
    return re.sub(r"[^a-z]", "", title.partition("(")[0].lower())


def is_elision(line: str) -> bool:
    return "..." in line and not re.search(r"[0-9]", line)
