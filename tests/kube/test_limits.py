import pytest

from kubexpu.kube.limits import read_limit
from kubexpu.kube.resources import BEYOND_ANY_NODE, read_amounts

GPU = "nvidia.com/gpu"


@pytest.mark.parametrize(
    ("absurd", "nearest"), [("1e999", BEYOND_ANY_NODE), ("-1e999", 0), ("1e-999", 0)]
)
def test_an_absurd_limit_or_request_reads_as_the_nearest_that_is_not(absurd, nearest):
    assert read_limit(GPU, absurd) == read_limit(GPU, nearest)
    assert read_amounts({GPU: absurd})[GPU] == nearest
