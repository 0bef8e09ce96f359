"""Amounts as people read them."""

from collections.abc import Sequence

MIB = 1024**2


def format_mib(mib: int) -> str:
    return f"{mib // 1024} GiB" if mib and mib % 1024 == 0 else f"{mib} MiB"


def format_amount(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount / 1000:g}"
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return format_mib(amount // MIB) if abs(amount) >= MIB else f"{amount} bytes"
    return str(amount)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    """With one more that counts the rest."""
    return [*lines[:most], f"and {len(lines) - most} more"] if len(lines) > most else [*lines]


def first_names(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
