"""The calls for namespaces, mounts and memory that Python 3.11's `os` lacks."""

import ctypes
import enum
import os
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)


class Namespace(enum.IntFlag):
    MOUNT = 0x00020000
    CGROUP = 0x02000000
    UTS = 0x04000000
    IPC = 0x08000000
    USER = 0x10000000
    PID = 0x20000000
    NET = 0x40000000


class MountFlag(enum.IntFlag):
    NONE = 0
    READ_ONLY = 0x1
    NO_SUID = 0x2
    NO_DEVICES = 0x4
    NO_EXEC = 0x8
    REMOUNT = 0x20
    BIND = 0x1000
    RECURSIVE = 0x4000
    PRIVATE = 0x40000
    SHARED = 0x100000


def _check(result: int, action: str) -> None:
    if result != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{action}: {os.strerror(code)}")


def unshare(namespaces: Namespace) -> None:
    _check(_libc.unshare(int(namespaces)), f"creating a {namespaces.name} namespace")


def join_network_of(pid: int) -> None:
    """Moves the calling thread alone."""
    with Path(f"/proc/{pid}/ns/net").open() as namespace:
        _check(_libc.setns(namespace.fileno(), int(Namespace.NET)), "joining a network")


def mount(
    source: str | Path,
    target: str | Path,
    filesystem: str = "",
    flags: MountFlag = MountFlag.NONE,
    options: str = "",
) -> None:
    names = (os.fsencode(name) for name in (source, target, filesystem))
    result = _libc.mount(*names, ctypes.c_ulong(flags), os.fsencode(options))
    _check(result, f"mounting {target}")


def bind(source: str | Path, target: str | Path, restrictions: MountFlag = MountFlag.NONE) -> None:
    mount(source, target, flags=MountFlag.BIND | MountFlag.RECURSIVE)
    if restrictions:
        mount("", target, flags=MountFlag.REMOUNT | MountFlag.BIND | restrictions)


def switch_root(root: Path) -> None:
    """Makes `root`, a mount point, the root of this mount namespace and drops the old one."""
    detach = 2
    os.chdir(root)
    _check(_libc.pivot_root(b".", b"."), f"making {root} the root")
    _check(_libc.umount2(b".", detach), "unmounting the old root")
    os.chdir("/")


def return_free_memory() -> None:
    """Left to itself, glibc keeps what was freed below anything that is still in use."""
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)
