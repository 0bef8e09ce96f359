"""The sums behind the figures."""

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from kubexpu.agent.metrics.attribution import Evidence, divide
from kubexpu.agent.metrics.history import HOUR, History
from kubexpu.agent.metrics.page import Page, labels
from kubexpu.agent.metrics.tallies import Tally, growth, read_tally
from kubexpu.cli.metrics_options import ALL_NAMES, read_addresses, read_names
from kubexpu.model.metrics import FOREIGN_NAMES, Metric
from metrics import pages

ABSENT = Evidence(has_processes=False)
UNMETERED = Evidence(has_processes=True)
SILENT = Evidence(True, estimated=0)
CAPPED = Evidence(True, timed=0.3, estimated=0, is_always_timed=True)


@pytest.mark.parametrize(
    ("busy", "tenants", "strangers", "parts"),
    [
        (0.8, [UNMETERED, ABSENT], False, [0.8, 0]),
        (0.8, [UNMETERED], True, [None]),
        (None, [UNMETERED, CAPPED], False, [None, 0.3]),
        (0.8, [UNMETERED, UNMETERED], False, [None, None]),
        (0.8, [UNMETERED, CAPPED], False, [0.5, 0.3]),
        (0.4, [SILENT, CAPPED], False, [0, 0.3]),
        (0.0, [SILENT, SILENT], False, [0, 0]),
        (0.9, [SILENT, SILENT], False, [None, None]),
        (
            1.0,
            [Evidence(True, estimated=1), Evidence(True, estimated=0.5)],
            False,
            [8 / 11, 3 / 11],
        ),
        (1.0, [Evidence(True, estimated=0.2), SILENT], True, [0.2, None]),
    ],
)
def test_a_tenant_is_charged_only_what_can_be_told_to_be_its_own(busy, tenants, strangers, parts):
    found = divide(busy, dict(enumerate(tenants)), has_strangers=strangers)
    assert [found.get(number) for number in range(len(tenants))] == pytest.approx(parts)


def test_a_peak_is_of_the_busiest_minute_and_is_forgotten_after_a_day():
    history, now = History(), 0
    for memory, compute, points in [(10, 0, 12), (99, 1, 3), (None, None, 5), (10, 0, 12)]:
        for _ in range(points):
            history.add(now := now + 5, 5, memory, compute)
    window = history.window()
    assert (window.memory_peak_bytes, window.watched_seconds, window.idle_seconds) == (99, 135, 60)
    assert (window.compute_peak_ratio, window.compute_mean_ratio) == (0.25, round(3 / 27, 4))
    assert history.recent(14).compute_percent == (None, None, *[0] * 12)
    for _ in range(25 * HOUR // 5):
        history.add(now := now + 5, 5, 10, 0.1)
    window = history.window()
    assert (window.memory_peak_bytes, window.compute_peak_ratio) == (10, 0.1)
    assert 23 * HOUR <= window.watched_seconds <= 24 * HOUR
    assert len(history.recent(1000).memory_mib) == 60


@given(st.binary(min_size=32, max_size=32), st.binary(min_size=32, max_size=32))
def test_whatever_a_tenant_writes_no_total_goes_back_or_outruns_the_clock(
    tmp_path_factory, first, second
):
    path, tallies = tmp_path_factory.getbasetemp() / "usage", []
    for content in (first, second):
        with path.open("wb") as file:
            file.seek(129 * 4096)
            file.write(b"kbxputa1".ljust(64, b"\0") + content)
        tallies.append(read_tally(str(path), 0))
    refusals, *seconds = growth(*tallies, 5)
    assert refusals >= 0
    assert all(0 <= each <= 5 for each in seconds)


def test_a_file_that_is_cut_short_missing_or_of_another_format_has_no_totals(tmp_path):
    path, start = tmp_path / "usage", bytes(129 * 4096)
    assert read_tally(str(path), 0) is None
    for content in (b"x", start + b"kbxputa1" + bytes(60), start + b"kbxputa2" + bytes(4096)):
        path.write_bytes(content)
        assert read_tally(str(path), 0) is None
    path.write_bytes(start + b"kbxputa1" + bytes(4096))
    assert read_tally(str(path), 3) == Tally()


def test_a_labels_text_stays_text():
    text, page = 'a"} 1\nb{c="\\n 芯片', Page()
    page.add(Metric("name", "Help."), labels(key=text), True)
    assert pages.Page(page.encode().decode()).value("name", key=text) == 1


def test_the_flags_take_what_people_write_and_name_what_they_cannot():
    assert read_names(ALL_NAMES) == FOREIGN_NAMES
    assert read_names("HAMi, dcgm") == ("dcgm", "hami")
    assert read_names("none") == read_names("") == ()
    assert read_addresses(["[::1]", "::1", "10.0.0.1"]) == ("::1", "10.0.0.1")
    with pytest.raises(typer.BadParameter, match="'nvidia' is not among dcgm"):
        read_names("nvidia")
    with pytest.raises(typer.BadParameter, match=r"10\.0\.0\.1:9400"):
        read_addresses(["10.0.0.1:9400"])
