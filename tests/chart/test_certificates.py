"""When one certificate of the webhook succeeds another."""

from datetime import UTC, datetime, timedelta

import pytest

from kubexpu.scheduler.certificates import issue, next_change, read, renewed, to_serve

HOST, LIFE = "kubexpu-webhook.cards.svc", timedelta(days=90)
START = datetime(2030, 1, 1, tzinfo=UTC)


def test_each_is_trusted_for_weeks_before_and_after_it_is_served():
    stored, now, trusted, served = [], START, {}, {}
    while now < START + 4 * LIFE:
        stored = renewed((read(each.pem, HOST) for each in stored), HOST, LIFE, now)
        assert len(stored) <= 2
        until = next_change(stored, now)
        for each in stored:
            trusted.setdefault(each.name, []).extend((now, until))
        served.setdefault(to_serve(stored, now).name, []).extend((now, until))
        now = until
    assert len(served) == 6
    for name in list(served)[1:-1]:
        assert served[name][0] - trusted[name][0] == timedelta(days=15)
        assert trusted[name][-1] - served[name][-1] == timedelta(days=15)


@pytest.mark.parametrize("days", [80, 400, -30], ids=["late", "expired", "clock-set-back"])
def test_a_replica_that_starts_at_any_time_serves_a_valid_one(days):
    now = START + timedelta(days=days)
    serving = to_serve(renewed([issue(HOST, LIFE, START)], HOST, LIFE, now), now).x509
    assert serving.not_valid_before_utc < now < serving.not_valid_after_utc - LIFE / 2


def test_replicas_with_different_settings_agree():
    stored = renewed([], HOST, timedelta(seconds=60), START)
    assert renewed(stored, HOST, LIFE, START + timedelta(seconds=30)) == stored


def test_one_that_could_not_be_served_is_not_read():
    one, other = issue(HOST, LIFE, START), issue(HOST, LIFE, START)
    assert read(one.pem, HOST) == one
    assert read(one.pem, "kubexpu-webhook.elsewhere.svc") is None
    others_key = other.pem.removeprefix(other.public_pem)
    for pem in (b"", b"\xff", one.pem[:200], one.public_pem, one.public_pem + others_key):
        assert read(pem, HOST) is None
