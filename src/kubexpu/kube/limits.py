"""Reads the amounts in a Queue or a ResourceQuota."""

from fractions import Fraction

from kubexpu.kube.resources import BEYOND_ANY_NODE
from kubexpu.model.meters import Limit, limit_on
from kubexpu.model.quantity import InvalidQuantity, parse_quantity


def read_limit(resource: str, quantity: object, name: str = "") -> Limit:
    """A part of a card is a fine limit, though no pod could ask for it under that name."""
    try:
        amount = min(max(parse_quantity(quantity), Fraction(0)), Fraction(BEYOND_ANY_NODE))
    except InvalidQuantity:
        # The API server has checked the spelling, so only an absurd size can fail here.
        has_minus = "-" in str(quantity)  # Below zero, or all but zero.
        amount = Fraction(0 if has_minus else BEYOND_ANY_NODE)
    amount *= 1000 if resource == "cpu" else 1
    return limit_on(resource, amount.numerator if amount.denominator == 1 else amount, name)
