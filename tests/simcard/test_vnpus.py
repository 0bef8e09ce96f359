"""vNPUs, made with npu-smi as an operator would."""

import pytest
from simcard.rig import MIB, background, in_child
from simcard.runtimes import Cann, allocate, load_cann

from kubexpu.sandbox import cards


def smi(host, words, answer=""):
    return host.run("npu-smi", *words.split(), input=answer)


def create(host, template, card=0):
    return smi(host, f"set -t create-vnpu -i {card} -c 0 -f {template}").returncode == 0


def vnpus(host, chip=0):
    return [(each.slot, each.template) for each in cards.accounts(host.state)[chip].partitions]


def test_a_vnpu_takes_its_cores_share_of_the_memory_whatever_its_name(make_host):
    host = make_host("910b")
    assert create(host, "vir05_1c_16g", card=2)
    (vnpu,) = cards.accounts(host.state)[2].partitions
    assert (vnpu.slot, vnpu.memory_bytes) == (132, 15543 * MIB)
    assert (host.root / "dev/vdavinci132").exists()
    listing = smi(host, "info -t info-vnpu -i 2 -c 0").stdout
    assert "15/20     45/64     5/6" in listing
    assert "vir05_1c_16g" in listing
    assert smi(host, "set -t destroy-vnpu -i 2 -c 0 -v 132").returncode == 0
    assert not (host.root / "dev/vdavinci132").exists()


@pytest.mark.parametrize(
    ("model", "fit", "misfit"),
    [
        ("310p", ["vir04", "vir02"], "vir02"),  # for want of AI CPUs
        ("310p", ["vir04", "vir04_3c"], "vir01"),
        ("910b", [], "vir06_1c_16g"),
        ("910", ["vir16", "vir08", "vir08"], "vir02"),
    ],
)
def test_what_does_not_fit_is_refused(make_host, model, fit, misfit):
    host = make_host(model)
    assert all(create(host, template) for template in fit)
    assert not create(host, misfit)
    assert [template for _, template in vnpus(host)] == fit


def test_a_310p_has_eight_ids(make_host):
    host = make_host("310p")
    codes = [smi(host, f"set -t create-vnpu -i 0 -c 0 -f vir01 -v {n}") for n in (107, 108)]
    assert [each.returncode for each in codes] == [0, 1]


def test_a_tenant_has_its_own_vnpu_and_keeps_it_from_being_destroyed(make_host):
    host = make_host("910b")
    assert create(host, "vir10_3c_32g")
    assert create(host, "vir05_1c_16g")
    assert in_child(lambda: load_cann(host).aclrtSetDevice(0)) == 507033

    def tenant():
        runtime = Cann(host)
        allocate(runtime, 1000 * MIB)
        return runtime.memory_info(), runtime.try_allocate(15000 * MIB)[0]

    host.keep_nodes("vdavinci101")
    assert "910Bvir05" in host.output("npu-smi", "info", "-m")
    with background(tenant) as (pid, seen):
        assert seen == (((15543 - 1116) * MIB, 15543 * MIB), Cann.out_of_memory)
        other, own = cards.accounts(host.state)[0].partitions
        assert (other.processes, [each.pid for each in own.processes]) == ([], [pid])
        cards.install(host.server, host.root, host.state, seed="test", plain=True)
        assert "refused" in smi(host, "set -t destroy-vnpu -i 0 -c 0 -v 101").stdout
    assert smi(host, "set -t destroy-vnpu -i 0 -c 0 -v 65535").returncode == 0
    assert vnpus(host) == []


def test_sharing_virtual_machines_and_a_whole_tenant_each_exclude_vnpus(make_host):
    host = make_host("910b")
    with background(lambda: Cann(host) and None):
        assert not create(host, "vir05_1c_16g")
    for setting in ("device-share -i 0 -c 0", "vnpu-mode"):
        assert smi(host, f"set -t {setting} -d 1", "Y").returncode == 0
        assert not create(host, "vir05_1c_16g")
        assert smi(host, f"set -t {setting} -d 0").returncode == 0
    assert create(host, "vir05_1c_16g")
    for setting in ("device-share -i 0 -c 0", "vnpu-mode"):
        assert smi(host, f"set -t {setting} -d 1", "Y").returncode == 1


def test_vnpus_last_through_a_reboot_unless_recovery_is_off(make_host, tmp_path):
    host = make_host("310p")
    assert create(host, "vir02")
    cards.reboot(host.state)
    cards.install(host.server, tmp_path / "next", host.state, seed="test", plain=True)
    assert (tmp_path / "next/dev/vdavinci100").exists()
    assert smi(host, "set -t vnpu-cfg-recover -d 0").returncode == 0
    cards.reboot(host.state)
    assert vnpus(host) == []
