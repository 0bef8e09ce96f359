"""Reads the amounts in a Queue or a ResourceQuota."""

from fractions import Fraction

from kubexpu.kube.resources import BEYOND_ANY_NODE, read_stored_quantity
from kubexpu.model.meters import Limit, limit_on


def read_limit(resource: str, quantity: object, name: str = "") -> Limit:
    """A part of a card is a fine limit, though no pod could ask for it under that name."""
    amount = min(max(read_stored_quantity(quantity), Fraction(0)), Fraction(BEYOND_ANY_NODE))
    amount *= 1000 if resource == "cpu" else 1
    return limit_on(resource, amount.numerator if amount.denominator == 1 else amount, name)
