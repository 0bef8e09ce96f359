"""Gives a node a root of its own: the host's programs, with a simulated server's drivers on top.

It runs in the node's mount namespace. Nothing written under /usr, /etc, /var, /run, /dev or /sys
reaches the host.
"""

import os
import stat
import uuid
from pathlib import Path

from kubexpu import linux
from kubexpu.linux import MountFlag
from kubexpu.sandbox import cards, cgroups
from kubexpu.sandbox.layout import Layout, NodePlan

CARD_STATE = "/.simcard"

OVERLAID = ("usr", "etc", "var")
OWN = ("dev", "proc", "run", "sys")
ON_DISK = ("var/lib/kubelet", "var/lib/kubexpu", "var/log")
IN_MEMORY = (
    "var/lib/containerd",
    "var/lib/docker",
    "var/lib/cni",
    "etc/cni",
    "etc/cdi",
    "etc/containerd",
    "etc/docker",
    "etc/kubexpu",
)

HARMLESS_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
SIMULATED_IN_SYS = ("bus/pci/devices", "devices/system/cpu", "devices/system/node", "fs/cgroup")

# Kubelet sets these for the whole machine unless it finds them as it wants them.
KUBELET_TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def enter_private_root(layout: Layout, node: NodePlan) -> None:
    server = cards.server(node.model)
    home = layout.node(node.name)
    scratch = _tmpfs(Path("/run/scratch"))
    root = _tmpfs(scratch / "root")
    drivers = _directory(scratch / "drivers")
    state = layout.cards(node.name)
    if state.exists():
        cards.reboot(state)
    cards.install(server, drivers, state, seed=node.name, serial=node.number)

    _mount_host(root, drivers, scratch)
    for path in ON_DISK:
        linux.bind(_directory(home / path), _directory(root / path))
    for path in (*IN_MEMORY, "run"):
        _tmpfs(root / path)
    _mount_dev(_directory(root / "dev"), drivers / "dev")
    _mount_proc(_directory(root / "proc"), _directory(scratch / "proc"), server)
    _mount_sys(root, drivers / "sys", server)
    linux.bind(state, _directory(root / CARD_STATE.lstrip("/")))
    # It may lie under one of the overlays, which would swallow the logs.
    linux.mount(layout.directory, _directory(_under(root, layout.directory)), flags=MountFlag.BIND)

    linux.switch_root(root)
    # Shared among this node's own mount namespaces only: all was private until here.
    linux.mount("", "/", flags=MountFlag.SHARED | MountFlag.RECURSIVE)


def _mount_host(root: Path, drivers: Path, scratch: Path) -> None:
    for entry in Path("/").iterdir():
        target = root / entry.name
        if entry.is_symlink():
            target.symlink_to(entry.readlink())
        elif entry.name in OVERLAID:
            upper, work = _directory(drivers / entry.name), _directory(scratch / entry.name)
            options = f"lowerdir={entry},upperdir={upper},workdir={work}"
            linux.mount("overlay", _directory(target), "overlay", options=options)
        elif entry.is_dir() and entry.name not in OWN:
            linux.mount(entry, _directory(target), flags=MountFlag.BIND | MountFlag.RECURSIVE)


def _mount_dev(dev: Path, with_cards: Path) -> None:
    """No disk, console or watchdog of the host is here, so a privileged pod gets none either."""
    linux.bind(with_cards, dev)
    for name in HARMLESS_DEVICES:
        os.mknod(dev / name, stat.S_IFCHR, Path("/dev", name).stat().st_rdev)
        (dev / name).chmod(0o666)
    linux.mount("devpts", _directory(dev / "pts"), "devpts", options="newinstance,ptmxmode=0666")
    linux.mount("shm", _directory(dev / "shm"), "tmpfs")
    linux.mount("mqueue", _directory(dev / "mqueue"), "mqueue")
    (dev / "ptmx").symlink_to("pts/ptmx")
    (dev / "kmsg").symlink_to("null")  # Kubelet insists on one.
    (dev / "fd").symlink_to("/proc/self/fd")


def _mount_proc(proc: Path, stand_ins: Path, server: cards.Server) -> None:
    def replace(name: str, content: str) -> None:
        stand_in = stand_ins / name.replace("/", ".")
        stand_in.write_text(content)
        linux.bind(stand_in, proc / name)

    linux.mount("proc", proc, "proc")
    for settings in (proc / "sys").iterdir():
        if settings.name != "net":
            linux.bind(settings, settings, MountFlag.READ_ONLY)
    for name, value in KUBELET_TUNABLES.items():
        if (proc / "sys" / name).exists():
            replace(f"sys/{name}", f"{value}\n")
    replace("sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")

    sizes = dict.fromkeys(("MemTotal", "MemFree", "MemAvailable"), server.memory_gib * 1024**2)
    sizes |= {"SwapTotal": 0, "SwapFree": 0}
    replace("meminfo", "".join(f"{name}: {kib} kB\n" for name, kib in sizes.items()))


def _mount_sys(root: Path, simulated: Path, server: cards.Server) -> None:
    """/sys is the simulated server's files, and links into the real one for everything else."""
    real = _directory(root / ".sysfs")
    linux.mount("sysfs", real, "sysfs", MountFlag.READ_ONLY)
    for path in SIMULATED_IN_SYS:
        _directory(simulated / path)
    _write_cpus(simulated / "devices/system/cpu", server.cpus)

    def link_the_rest(path: Path) -> None:
        for entry in (real / path).iterdir():
            inner = path / entry.name
            if not (simulated / inner).exists():
                (simulated / inner).symlink_to(Path("/", real.name, inner))
            elif entry.is_dir() and str(inner) not in SIMULATED_IN_SYS:
                link_the_rest(inner)

    link_the_rest(Path())
    linux.bind(simulated, _directory(root / "sys"))
    cgroups.mount_own(root / "sys/fs/cgroup")


def _write_cpus(directory: Path, count: int) -> None:
    for name in ("online", "possible", "present"):
        (directory / name).write_text(f"0-{count - 1}\n")
    for number in range(count):
        topology = _directory(directory / f"cpu{number}/topology")
        (topology / "core_id").write_text(f"{number}\n")
        (topology / "physical_package_id").write_text("0\n")
        _directory(directory / f"cpu{number}/cache")


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _directory(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    return path


def _tmpfs(path: Path) -> Path:
    linux.mount("tmpfs", _directory(path), "tmpfs", options="mode=755")
    return path
