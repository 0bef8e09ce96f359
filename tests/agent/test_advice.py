import pytest
from builders import inventory, pod, whole
from servers import HYBRID_MESH

from kubexpu.agent.advice import advise


@pytest.mark.parametrize(
    ("available", "must_include", "assignment", "expected"),
    [
        pytest.param("01234567", [], None, "23", id="the best pair, under the stock scheduler"),
        pytest.param("0145", [], None, "04", id="the best of what kubelet has left"),
        pytest.param("01234567", ["c1"], None, "12", id="around an init container's chip"),
        pytest.param("01234567", [], {"main": ("c0", "c7")}, "07", id="as the scheduler chose"),
    ],
)
def test_advice_follows_the_links(available, must_include, assignment, expected):
    request, offered = whole(2), [f"c{index}" for index in available]
    waiting = pod(request, assignment=assignment)
    advice = advise(waiting, request, inventory(8, HYBRID_MESH), offered, must_include, {})
    assert advice == [f"c{index}" for index in expected]
