"""Kubernetes quantities, read by value because the API server respells them: `5k` is 5000."""

import functools
import re
import reprlib
from fractions import Fraction

from kubexpu.errors import KubexpuError

_SCALES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
_MAX_LENGTH = 64
# Two digits of exponent reach far past any real amount, and keep the arithmetic cheap.
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+))(?:[eE](?P<exponent>[+-]?0*\d\d?)|(?P<suffix>[a-zA-Z]*))",
    re.ASCII,
)


class InvalidQuantity(KubexpuError):
    pass


def parse_quantity(value: object) -> Fraction:
    """Takes what JSON and YAML give for a quantity: a string or a bare number."""
    if isinstance(value, int) and abs(value) >= 10**_MAX_LENGTH:
        raise InvalidQuantity(f"a number of over {_MAX_LENGTH} digits is not a quantity")
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    amount = _parse(text) if len(text) <= _MAX_LENGTH else None
    if amount is None:
        raise InvalidQuantity(f"{reprlib.repr(value)} is not a quantity")
    return amount


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> Fraction | None:
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    exponent = match["exponent"]
    scale = Fraction(10) ** int(exponent) if exponent else _SCALES.get(match["suffix"])
    return None if scale is None else Fraction(match["number"]) * scale
