import pytest

from kubexpu.errors import UsageError
from kubexpu.host.run.share import parse_share
from kubexpu.model.chips import Chip, Vendor

CHIP = Chip(id="chip", index=0, uuid="chip", model="chip", memory_mib=60_000)


@pytest.mark.parametrize(
    ("memory", "cores", "memory_mib", "core_percent", "limited"),
    [
        (None, None, 60_000, 100, False),
        (None, "100", 60_000, 100, False),
        ("8Gi", None, 8192, 0, True),
        ("1.5Gi", "0", 1536, 0, True),
        ("8G", "100", 7630, 100, True),
        (None, "25%", 15_000, 25, True),
        ("512Mi", "7", 512, 7, True),
    ],
)
def test_what_the_options_mean(memory, cores, memory_mib, core_percent, limited):
    request = parse_share("1", memory, cores).request(Vendor.ASCEND)
    assert (request.memory_on(CHIP), request.core_percent) == (memory_mib, core_percent)
    assert request.limited == limited


@pytest.mark.parametrize(
    ("cards", "memory", "cores", "message"),
    [
        ("1", "16", None, "no unit; write 16Gi or 16Mi"),
        ("1", "0", None, "no memory; give a size"),
        ("1", "-1Gi", None, "no memory; give a size"),
        ("1", "8GB", None, "not a size; write it like 8Gi"),
        ("1", "", None, "not a size"),
        ("1", "512m", None, "less than 1 MiB; write it like 8Gi or 512Mi"),
        ("0.5", None, None, "whole number from 1.*--cores 50"),
        ("0", None, None, "whole number from 1"),
        ("1", None, "101", "0 to 100.*--cards 2"),
        ("1", None, "0.5", "half a card is --cores 50"),
        ("1", None, "0", "add a size"),
    ],
)
def test_a_bad_option_is_refused_with_cause_and_fix(cards, memory, cores, message):
    with pytest.raises(UsageError, match=message):
        parse_share(cards, memory, cores)
