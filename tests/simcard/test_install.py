import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from simcard.rig import GIB, Host, background
from simcard.runtimes import Cuda, allocate

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.sandbox import cards
from kubexpu.sandbox.cards.nodes import require_unused_major


def uuids(host):
    return {chip.uuid for chip in cards.accounts(host.state)}


@pytest.mark.parametrize("model", cards.server_names())
def test_every_model_is_a_big_server_with_distinct_chips(make_host, model):
    host = make_host(model)
    assert host.server.cpus >= 32
    assert host.server.memory_gib >= 256
    assert len(uuids(host)) == host.server.chip_count
    assert len({chip.minor for chip in host.server.chips}) == host.server.chip_count
    dmi = host.root / "sys/class/dmi/id/product_name"
    assert dmi.read_text() == f"{host.server.product_name}\n"


def test_an_unknown_model_is_refused_with_the_known_ones():
    with pytest.raises(UsageError, match=r"'h100'.*310, 310p, 910, .*a100"):
        cards.server("h100")


def test_the_seed_decides_the_uuids(tmp_path):
    seeds = ("node-0", "node-0", "node-1")
    hosts = [Host(tmp_path / str(n), "2080ti", seed=seed) for n, seed in enumerate(seeds)]
    first, again, other = map(uuids, hosts)
    assert first == again
    assert first.isdisjoint(other)


def test_installing_again_or_at_once_keeps_the_state_and_its_tenants(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        host, *_ = pool.map(lambda seed: Host(tmp_path, "a100", seed=seed), "abcd")
    before = uuids(host)
    with background(lambda: allocate(Cuda(host), GIB)) as (pid, _):
        Host(tmp_path, "a100", seed="later")
        assert [process.pid for process in host.processes()] == [pid]
    assert uuids(host) == before


def test_a_state_serves_one_model(make_host):
    make_host("a100")
    with pytest.raises(UsageError, match="holds a simulated a100, not a 910b"):
        make_host("910b")


def test_any_user_can_use_an_install_made_under_a_strict_umask(make_host):
    previous = os.umask(0o077)
    try:
        host = make_host("910b")
    finally:
        os.umask(previous)
    closed = [path for path in host.root.rglob("*") if not path.stat().st_mode & stat.S_IROTH]
    assert set(closed) == set((host.root / "dev").iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) for path in closed} == {0o660}
    assert stat.S_IMODE((host.state / "chips").stat().st_mode) == 0o666


def test_the_hosts_root_is_no_staging_directory(tmp_path, monkeypatch):
    # Pretending keeps a broken guard away from the real root.
    monkeypatch.setattr(Path, "resolve", lambda _: Path("/"))
    with pytest.raises(UsageError, match="never in /"):
        cards.install(cards.server("a100"), tmp_path, tmp_path / "state", seed="", plain=True)


def test_a_major_that_a_driver_has_is_refused():
    require_unused_major(120, "Character devices:\n  1 mem\n\nBlock devices:\n120 disk\n")
    with pytest.raises(KubexpuError, match="driver 'homebrew' has it"):
        require_unused_major(120, "Character devices:\n120 homebrew\n\nBlock devices:\n")


@pytest.mark.parametrize(
    ("model", "chip", "code", "message"),
    [
        ("2080ti", 4, "48", "no chip 4; this server has 0 to 3"),
        ("2080ti", -1, "48", "no chip -1"),
        ("2080ti", 0, "80E01801", "give an Xid"),
        ("910b", 0, "broken", "give a code in hexadecimal"),
    ],
)
def test_a_bad_fault_is_refused(make_host, model, chip, code, message):
    with pytest.raises(UsageError, match=message):
        cards.inject_fault(make_host(model).state, chip, code)


def test_accounts_need_a_state(tmp_path):
    with pytest.raises(KubexpuError, match="holds no simulated server"):
        cards.accounts(tmp_path)


@pytest.mark.parametrize(
    ("release", "seen"),
    [("8.0", {"rtMalloc"}), ("8.5", {"aclrtMallocImpl", "rtMalloc"}), ("9.2", {"aclrtMallocImpl"})],
)
def test_each_cann_release_crosses_the_dynamic_linker_where_the_real_one_does(
    tmp_path, release, seen
):
    libraries = cards.install_cann(tmp_path, release=release).glob("*.so")
    imported = subprocess.check_output(["nm", "-Du", *libraries], text=True).split()
    assert {"aclrtMallocImpl", "rtMalloc"}.intersection(imported) == seen


def test_an_unknown_cann_release_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"these are: 8\.0, 8\.5, 9\.2"):
        cards.install_cann(tmp_path, release="7")
