import pytest

from kubexpu.agent.sharing import Sharing, read_sharing
from kubexpu.model.request import Policy


def test_labels_become_settings():
    labels = {
        "kubexpu.io/memory-ratio": "1.5",
        "kubexpu.io/core-ratio": "2",
        "kubexpu.io/compute-policy": "fixed-share",
        "kubexpu.io/over-limit": "evict",
    }
    expected = Sharing(memory_ratio=1.5, core_ratio=2, policy=Policy.FIXED_SHARE, evicts=True)
    assert read_sharing(labels) == expected


@pytest.mark.parametrize("value", ["", "0.5", "150", "nan", "inf", "1.5x"])
def test_a_bad_ratio_is_named_and_oversubscribes_nothing(value):
    sharing = read_sharing({"kubexpu.io/memory-ratio": value})
    assert sharing.memory_ratio == 1
    assert sharing.problems == (
        f"The label kubexpu.io/memory-ratio={value} is ignored; write a number from 1 to 10",
    )
