"""Writing files that another process may read, or that must survive a crash."""

import os
import tempfile
from pathlib import Path

DRAFT_PREFIX = ".kubexpu-"
"""It tells our drafts from others' in a directory that is shared."""


def write_atomically(path: Path, content: bytes, *, mode: int = 0o644) -> None:
    """Readers see the old content or the new, never a part. Equal content is left alone."""
    if path.is_file() and path.read_bytes() == content:
        return
    # The suffix keeps directory watchers, such as a runtime's CDI cache, off the draft.
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=DRAFT_PREFIX, suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def remove_drafts(directory: Path) -> None:
    """Those of a process that died in `write_atomically`. None may be writing there."""
    for draft in directory.glob(".*.tmp"):
        draft.unlink()
