from fractions import Fraction

import pytest

from kubexpu.model.quantity import InvalidQuantity, parse_quantity


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (2, 2),
        ("2", 2),
        (" 2 ", 2),
        ("+2.", 2),
        ("-1", -1),
        (0.1, Fraction(1, 10)),
        (".5", Fraction(1, 2)),
        ("500m", Fraction(1, 2)),
        ("250u", Fraction(1, 4000)),
        ("1n", Fraction(1, 10**9)),
        ("5k", 5000),
        ("3M", 3 * 10**6),
        ("1E", 10**18),
        ("1E3", 1000),
        ("12e-1", Fraction(6, 5)),
        (1e21, 10**21),
        ("16Ki", 16384),
        ("1.5Gi", 3 * 2**29),
        ("1Ei", 2**60),
    ],
)
def test_a_quantity_is_read_by_value(written, value):
    assert parse_quantity(written) == value


@pytest.mark.parametrize(
    "written",
    [
        *("", "k", "1K", "1ki", "8GB", "1 Gi", "1,000", "1_000", "1/2", "1e", "1e3k", "0x10"),
        *("\N{FULLWIDTH DIGIT ONE}", "1e999999999", "1e-999999999", "9" * 65),
        *(None, True, [1], {"a": 1}, float("inf"), float("nan")),
        pytest.param(10**5000, id="huge"),
    ],
)
def test_anything_else_is_refused(written):
    with pytest.raises(InvalidQuantity, match="not a quantity"):
        parse_quantity(written)
