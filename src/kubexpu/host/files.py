"""Looks at a host's files and sockets, which may be missing, shut, or something else."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from kubexpu.vendors.hostfiles import HostFiles


def head(host: HostFiles, path: str, size: int) -> bytes:
    """Empty unless it is a file that can be read."""
    try:
        if host.locate(path).is_file():
            with host.locate(path).open("rb", buffering=0) as file:
                return file.read(size)
    except OSError:
        pass
    return b""


def account_names(host: HostFiles, path: str) -> list[str]:
    """Those in /etc/passwd or /etc/group."""
    return [line.partition(":")[0] for line in host.lines(path)]


def status_of(host: HostFiles, path: str) -> os.stat_result | None:
    try:
        return host.locate(path).stat()
    except OSError:
        return None


@contextmanager
def socket_address(host: HostFiles, path: str) -> Iterator[str]:
    """A short one, since an address has room for only 107 bytes."""
    descriptor = os.open(host.locate(path), os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def is_listening(host: HostFiles, path: str) -> bool:
    """A socket outlives its server. One that this user may not try is given the benefit."""
    try:
        with socket_address(host, path) as address, socket.socket(socket.AF_UNIX) as client:
            client.setblocking(False)
            client.connect(address)
    except OSError as error:
        return isinstance(error, PermissionError | BlockingIOError)
    return True
