"""A private view of the host's files, for this process and all that it starts."""

import errno
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from kubexpu import linux
from kubexpu.errors import KubexpuError
from kubexpu.linux import MountFlag, Namespace

_ETC = Path("/etc")
_LDCONFIG_MEMORY = Path("/var/cache/ldconfig")
# In a user namespace a remount may add these flags, but not drop one that the host has set.
_INERT = MountFlag.NO_DEVICES | MountFlag.NO_SUID | MountFlag.NO_EXEC


def obstacle() -> str | None:
    """Why this process can have no private view, or None if it can.

    A child finds out, because some hosts grant a user namespace and then refuse every mount in
    it, and there is no way back out of one.
    """
    answer, reply = os.pipe()
    if not (child := os.fork()):
        try:
            enter()
            linux.mount("kubexpu", _ETC, "tmpfs")
        except OSError as error:
            os.write(reply, (error.strerror or str(error)).encode())
        finally:
            os._exit(0)
    os.close(reply)
    with os.fdopen(answer) as pipe:
        reason = pipe.read()
    os.waitpid(child, 0)
    return reason or None


def enter() -> None:
    """The process must have one thread. It keeps its user and group ids."""
    try:
        linux.unshare(Namespace.MOUNT)
    except OSError as error:
        if error.errno != errno.EPERM:
            raise
        user, group = os.geteuid(), os.getegid()
        linux.unshare(Namespace.USER | Namespace.MOUNT)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # Before any other mount: a new namespace starts out sharing its mounts with the host.
    linux.mount("", "/", flags=MountFlag.RECURSIVE | MountFlag.PRIVATE)


def block_device(path: Path) -> None:
    linux.bind(os.devnull, path, _INERT)


def show_over(point: Path, source: Path, *, writable: bool) -> None:
    linux.bind(source, point, MountFlag.NONE if writable else _INERT | MountFlag.READ_ONLY)


def write_library_cache(cache: Path, directories: Sequence[Path]) -> None:
    """Writes an ld.so.cache of these directories, followed by the host's own."""
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin:/bin:/usr/bin")
    if ldconfig is None:
        raise KubexpuError("ldconfig is not installed")
    # Whichever cache it is told to write, ldconfig also rewrites its notes on the host's files.
    if os.access(_LDCONFIG_MEMORY, os.W_OK):
        linux.bind(_LDCONFIG_MEMORY, _LDCONFIG_MEMORY, _INERT | MountFlag.READ_ONLY)
    result = subprocess.run(
        [ldconfig, "-X", "-C", cache, *directories],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise KubexpuError(f"ldconfig failed: {result.stderr.strip()}")


def add_to_etc(additions: Mapping[str, Path]) -> None:
    """Shows files or directories in /etc under these names, among the host's own.

    A mount needs something to cover, and the host's /etc is not ours to add to. So /etc becomes
    an empty file system, into which each of the host's entries is mounted. An overlay would hide
    the mounts below /etc, and would swallow writes.
    """
    descriptor = os.open(_ETC, os.O_RDONLY | os.O_DIRECTORY)
    try:
        covered = Path(f"/proc/self/fd/{descriptor}")
        entries = {entry.name: entry for entry in covered.iterdir()} | dict(additions)
        linux.mount("kubexpu", _ETC, "tmpfs", options="mode=755")
        for name, source in entries.items():
            _show(source, _ETC / name)
    finally:
        os.close(descriptor)
    # A new file here would be lost when the run ends, so it is better refused.
    linux.mount("", _ETC, flags=MountFlag.REMOUNT | MountFlag.BIND | MountFlag.READ_ONLY)


def _show(source: Path, target: Path) -> None:
    if source.is_symlink():
        target.symlink_to(source.readlink())
        return
    if source.is_dir():
        target.mkdir()
    else:
        target.touch()
    try:
        linux.bind(source, target)
    except FileNotFoundError:
        target.unlink()  # A passing file, such as an editor's, went after it was listed.
