"""Turns what drivers and firmware report into values that the API server accepts."""

import re
from collections.abc import Mapping

_MAX_LENGTH = 63


def label_value(text: str) -> str:
    """Cleans as GPU Feature Discovery does, so that selectors written for it keep matching."""
    words = re.sub(r"[^A-Za-z0-9_. -]", "", text).split()
    return "-".join(words).lstrip("-_.")[:_MAX_LENGTH].rstrip("-_.")


def valid_labels(labels: Mapping[str, object]) -> dict[str, str]:
    """Leaves out what is unknown: None, or text of which nothing remains."""
    cleaned = {key: label_value(_spell(value)) for key, value in labels.items()}
    return {key: value for key, value in cleaned.items() if value}


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
