"""Whether an Ascend driver and firmware go together, by the ranges in their version.info files."""

import re
from collections.abc import Mapping


def disagreement(driver: Mapping[str, str], firmware: Mapping[str, str]) -> str | None:
    """From the settings of both files. None too where they do not say."""
    sides = (
        ("driver", driver, "compatible_version_fw", "firmware", firmware),
        ("firmware", firmware, "compatible_version_drv", "driver", driver),
    )
    for name, own, key, other_name, other in sides:
        if (version := other.get("Version")) and not is_within(version, own.get(key, "")):
            return (
                f"{name} {own.get('Version', '?')} takes {other_name} {own[key]}, "
                f"and the {other_name} is {version}"
            )
    return None


def is_within(version: str, ranges: str) -> bool:
    """A bound counts only for as many parts as it has: `[24.1,24.1.]` holds 24.1.rc2."""
    pairs = re.findall(r"\[([^][,]+),([^][,]+)\]", ranges)
    parts = _parts(version)
    return not pairs or any(
        low <= parts[: len(low)] and parts[: len(high)] <= high
        for low, high in (map(_parts, pair) for pair in pairs)
    )


def _parts(version: str) -> list[tuple[bool, int]]:
    """A candidate, such as rc2, comes before any release."""
    return [
        (part.isdecimal(), int(re.sub(r"\D", "", part)[:18] or 0))
        for part in version.strip().split(".")
        if part
    ]
