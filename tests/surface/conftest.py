import gzip
import shutil
from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def samples(tmp_path):
    """A copy, unpacked, since readers set aside what they take for damaged."""
    copy = shutil.copytree(SAMPLES, tmp_path / "samples")
    for packed in copy.rglob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    return copy
