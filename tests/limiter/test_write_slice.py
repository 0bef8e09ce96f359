import pytest
from msgspec.structs import replace

from kubexpu.errors import KubexpuError
from kubexpu.limiter import (
    LIBRARY_NAME,
    LIMITS_NAME,
    USAGE_NAME,
    CardLimit,
    remove_slice,
    write_slice,
)
from kubexpu.model.chips import Vendor
from kubexpu.model.request import Policy, Priority
from kubexpu.native import native_path

CARD = CardLimit(uuid="GPU-1f", index=3, memory_mib=8192, core_percent=50)


def test_a_slice_is_files_that_any_user_can_use(tmp_path):
    write_slice(tmp_path, Vendor.NVIDIA, [CARD])

    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {LIBRARY_NAME: 0o555, LIMITS_NAME: 0o444, USAGE_NAME: 0o666, "turns-0": 0o666}
    assert (tmp_path / LIBRARY_NAME).read_bytes() == native_path(LIBRARY_NAME).read_bytes()
    assert (tmp_path / LIMITS_NAME).read_text() == (
        "kubexpu-limits 1\n"
        "vendor nvidia\n"
        f"tenant {tmp_path.name}\n"
        "policy fixed-share\n"
        "priority low\n"
        "card index=3 memory_mib=8192 core_percent=50 uuid=GPU-1f\n"
        "end\n"
    )


def test_a_running_tenant_keeps_its_library_and_its_usage(tmp_path):
    (tmp_path / LIBRARY_NAME).write_text("an earlier release")
    (tmp_path / USAGE_NAME).write_text("in use")
    write_slice(tmp_path, Vendor.NVIDIA, [CARD])

    assert (tmp_path / LIBRARY_NAME).read_text() == "an earlier release"
    assert (tmp_path / USAGE_NAME).read_text() == "in use"


def tenant(tmp_path, name, cards, **terms):
    (tmp_path / name).mkdir(exist_ok=True)
    commons = tmp_path / "commons"
    return write_slice(tmp_path / name, Vendor.NVIDIA, cards, commons=commons, **terms)


def files_in(mounts, *, writable):
    paths = [mount.host_path for mount in mounts if mount.writable is writable]
    return {file for path in paths for file in (path.iterdir() if path.is_dir() else [path])}


def test_a_tenant_writes_its_own_files_and_reads_only_its_chips(tmp_path):
    one = tenant(tmp_path, "one", [CARD], policy=Policy.ELASTIC, priority=Priority.HIGH)
    neighbour = tenant(tmp_path, "neighbour", [CARD])
    tenant(tmp_path, "stranger", [replace(CARD, uuid="GPU-2e", index=4)])

    assert {file.name for file in files_in(one, writable=True)} == {USAGE_NAME, "one.turns"}
    seen = {file.name: file for file in files_in(neighbour, writable=False)}
    assert set(seen) == {"one.terms", "one.turns", "neighbour.terms", "neighbour.turns"}
    assert seen["one.terms"].read_text() == (
        "kubexpu-terms 1\ncore_percent 50\npolicy elastic\npriority high\nend\n"
    )
    for mount in one:
        point = tmp_path / "one" / mount.name
        assert point.exists()
        assert point.is_dir() == mount.host_path.is_dir()


def test_a_tenant_with_all_the_cores_has_no_neighbours(tmp_path):
    mounts = tenant(tmp_path, "one", [replace(CARD, core_percent=100)])
    assert [mount.name for mount in mounts] == [USAGE_NAME]


def test_removing_a_slice_twice_leaves_its_neighbour_alone(tmp_path):
    tenant(tmp_path, "one", [CARD])
    neighbour = tenant(tmp_path, "one.b", [CARD])
    for _ in range(2):
        remove_slice(tmp_path / "one", tmp_path / "commons")

    assert not (tmp_path / "one").exists()
    left = {file.name for file in files_in(neighbour, writable=False)}
    assert left == {"one.b.terms", "one.b.turns"}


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
