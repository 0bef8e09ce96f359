"""Real device nodes, other users and namespaces, all inside a temporary directory."""

import os
from ctypes import byref, c_uint, c_uint64

import pytest
from simcard.rig import GIB, MIB, Library, background, in_child, isolated, needs_root
from simcard.runtimes import Cann, Cuda, allocate, load_cann

from kubexpu import linux
from kubexpu.sandbox import cards

pytestmark = needs_root

NOBODY = 65534


def in_container(function):
    def enter():
        linux.unshare(linux.Namespace.MOUNT)
        return function()

    return enter


@pytest.fixture
def jail(tmp_path):
    """A 910B laid out as a container has it, and a way in as a user with no capabilities."""
    root = tmp_path / "root"
    cards.install(cards.server("910b"), root, root / ".simcard", seed="test")
    cann = cards.install_cann(root)

    def enter():
        libraries = Library(root / "usr/local/dcmi/libdcmi.so"), Library(cann / "libascendcl.so")
        os.chroot(root)
        os.chdir("/")
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        return libraries

    return root, enter


def test_nodes_of_mode_0660_keep_other_users_out(jail):
    _, enter = jail
    assert in_child(lambda: enter()[1].aclrtSetDevice(0)) == 507899


def test_any_user_can_use_the_chips_whose_nodes_it_can_open(jail):
    root, enter = jail
    for name in ("davinci5", "davinci_manager", "devmm_svm", "hisi_hdc"):
        (root / "dev" / name).chmod(0o666)
    (root / "dev/davinci5").rename(root / "dev/davinci55")

    def use():
        dcmi, acl = enter()
        assert acl.get("aclrtGetDeviceCount", ...) == 1
        assert (acl.aclrtSetDevice(0), dcmi.dcmi_init()) == (0, 0)
        assert dcmi.dcmi_set_device_share_enable(5, 0, 1) == -8002

    with background(use):
        assert [chip.index for chip in cards.accounts(root / ".simcard") if chip.processes] == [5]


@isolated
def test_an_ascend_chip_serves_one_container_until_sharing_is_on(make_host):
    host = make_host("910b")
    newcomer = in_container(lambda: load_cann(host).aclrtSetDevice(0))
    with background(in_container(lambda: allocate(Cann(host), GIB))):
        assert in_child(newcomer) == 507033
        dcmi = host.library("libdcmi.so")
        assert (dcmi.dcmi_init(), dcmi.dcmi_set_device_share_enable(0, 0, 1)) == (0, 0)
        with background(newcomer) as (_, status):
            assert status == 0
            assert len({process.container for process in host.processes()}) == 2


def test_privileged_containers_need_no_sharing(make_host):
    host = make_host("910b@24.1.0", plain=False)
    (host.state / "dev").symlink_to(host.root / "dev")
    tenant = in_container(lambda: allocate(Cann(host), GIB))
    with background(tenant), background(tenant):
        assert len({process.container for process in host.processes()}) == 2


def test_dcmi_refuses_a_container_whose_only_chip_is_taken(jail):
    root, enter = jail
    for name in ("davinci0", "davinci_manager"):
        (root / "dev" / name).chmod(0o666)

    def occupy():
        (root / ".simcard/dev").symlink_to("../dev")
        acl = Library(cards.install_cann(root, root / ".simcard") / "libascendcl.so")
        assert acl.aclrtSetDevice(0) == 0

    with background(occupy):
        assert in_child(lambda: enter()[0].dcmi_init()) == -8020
    assert in_child(lambda: enter()[0].dcmi_init()) == 0


@isolated
def test_the_first_process_of_a_pid_namespace_is_named_and_freed_from_outside(make_host):
    host = make_host("a100")

    card = Cuda(host)
    alone = card.memory_info()
    nvml = host.library("libnvidia-ml.so.1")
    assert nvml.nvmlInit_v2() == 0
    gpu = nvml.get("nvmlDeviceGetHandleByIndex_v2", 0, ...)

    linux.unshare(linux.Namespace.PID)
    with background(lambda: (allocate(Cuda(host), GIB), os.getpid())) as (pid, (_, own_pid)):
        assert own_pid == 1
        entries = (c_uint64 * 6)()
        assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(gpu, byref(c_uint(2)), entries) == 0
        assert (entries[3] & 0xFFFFFFFF, entries[4]) == (pid, GIB + 414 * MIB)
    assert card.memory_info() == alone
