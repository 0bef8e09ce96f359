import threading

import pytest

from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.patience import unless_hung


def test_a_hung_call_is_given_up():
    released = threading.Event()
    with pytest.raises(DriverError, match="did not answer"):
        unless_hung(released.wait, seconds=0)
    released.set()


def test_results_and_errors_pass_through():
    assert unless_hung(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        unless_hung(lambda: 1 / 0)
