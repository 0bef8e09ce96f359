"""Archives whose bytes depend on nothing but the files in them."""

import gzip
import stat
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def pack(root: Path, output: Path) -> None:
    """Compressed, with all that is in `root` at its top."""
    with (
        written(output) as draft,
        draft.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as tar,
    ):
        for entry in sorted(root.iterdir()):
            tar.add(entry, entry.name, filter=anonymous)


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root's, of no date, and readable by all whatever the builder's umask."""
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    if not member.mode & stat.S_ISVTX:
        member.mode = 0o755 if member.mode & stat.S_IXUSR else 0o644
    return member


@contextmanager
def written(output: Path) -> Iterator[Path]:
    """Gives a draft that replaces `output` once it is whole."""
    output.parent.mkdir(parents=True, exist_ok=True)
    draft = output.with_name(f".{output.name}.tmp")
    try:
        yield draft
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
