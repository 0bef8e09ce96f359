"""Plans and makes changes to single files."""

import itertools
import os
import posixpath
import stat
from pathlib import Path

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.host.engines.documents import read_text
from kubexpu.host.setup.steps import Put
from kubexpu.vendors.hostfiles import HostFiles


class ChangedMeanwhile(KubexpuError):
    pass


def puts_for(host: HostFiles, wanted: dict[str, str], mode: int = 0o644) -> list[Put]:
    puts = (Put(path, read_text(host, path), text, mode) for path, text in wanted.items())
    return [put for put in puts if put.old != put.new]


def backup_path(host: HostFiles, path: str, main: str) -> str:
    """Beside the engine's main file, since in a directory of drop-ins it would be read too."""
    directory = posixpath.dirname(main)
    if directory.endswith(".d"):
        directory = posixpath.dirname(directory)
    stem = posixpath.join(directory, f"{posixpath.basename(path)}.kubexpu")
    names = (f"{stem}-{number}.bak" for number in itertools.count(1))
    return next(name for name in names if not host.exists(name))


def check_put(host: HostFiles, put: Put) -> None:
    if read_text(host, put.path) not in (put.old, put.new):
        raise ChangedMeanwhile(f"{put.path} has been changed by someone else, and is left as it is")


def make_put(host: HostFiles, put: Put) -> None:
    """Through a link, it changes the file behind it."""
    check_put(host, put)
    file = host.locate(put.path)
    if put.new is None:
        file.unlink(missing_ok=True)
        return
    like = file.stat() if file.exists() else None
    if put.backup and put.old is not None:
        _write(host.locate(put.backup), put.old, like, put.mode)
    _write(file, put.new, like, put.mode)


def _write(file: Path, text: str, like: os.stat_result | None, mode: int) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, text.encode(), mode=stat.S_IMODE(like.st_mode) if like else mode)
        if like and os.geteuid() == 0:
            os.chown(file, like.st_uid, like.st_gid)
    except OSError as error:
        raise KubexpuError(f"cannot write {file}: {error.strerror}") from error
