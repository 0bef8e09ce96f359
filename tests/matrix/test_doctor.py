"""The doctor on each release and runtime."""

# ruff: noqa: F401

import pytest
from cluster.test_doctor import (
    test_a_node_finds_itself_healthy,
    test_every_node_is_checked_and_healthy,
)

pytestmark = pytest.mark.slow
