import pytest
from msgspec.structs import replace

from kubexpu.errors import KubexpuError
from kubexpu.limiter import LIBRARY_NAME, LIMITS_NAME, USAGE_NAME, CardLimit, write_slice
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path

CARD = CardLimit(uuid="GPU-1f", index=3, memory_mib=8192, core_percent=50)


def test_a_slice_is_three_files_that_any_user_can_use(tmp_path):
    write_slice(tmp_path, Vendor.NVIDIA, [CARD])

    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {LIBRARY_NAME: 0o555, LIMITS_NAME: 0o444, USAGE_NAME: 0o666}
    assert (tmp_path / LIBRARY_NAME).read_bytes() == native_path(LIBRARY_NAME).read_bytes()
    assert (tmp_path / LIMITS_NAME).read_text() == (
        "kubexpu-limits 1\n"
        "vendor nvidia\n"
        "card index=3 memory_mib=8192 core_percent=50 uuid=GPU-1f\n"
        "end\n"
    )


def test_a_running_tenant_keeps_its_library_and_its_usage(tmp_path):
    (tmp_path / LIBRARY_NAME).write_text("an earlier release")
    (tmp_path / USAGE_NAME).write_text("in use")
    write_slice(tmp_path, Vendor.NVIDIA, [CARD])

    assert (tmp_path / LIBRARY_NAME).read_text() == "an earlier release"
    assert (tmp_path / USAGE_NAME).read_text() == "in use"


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ([], "1 to 64 cards, not 0"),
        ([CARD, CARD], "twice"),
        ([replace(CARD, index=-1)], "cannot be -1"),
        ([replace(CARD, memory_mib=0)], "not 0 MiB"),
        ([replace(CARD, core_percent=101)], "not 101"),
        ([replace(CARD, uuid="a\nend")], "not a card's id"),
    ],
)
def test_bad_limits_are_refused_before_anything_is_written(tmp_path, cards, cause):
    with pytest.raises(KubexpuError, match=cause):
        write_slice(tmp_path, Vendor.NVIDIA, cards)
    assert list(tmp_path.iterdir()) == []
