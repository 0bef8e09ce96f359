import fcntl
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from lanes import LANE, may_start_a_cluster

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# In the background or under nohup these are ignored, and so they would be by the commands that we
# interrupt. A handler is not inherited.
for ending in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(ending) is signal.SIG_IGN:
        signal.signal(ending, lambda *_: None)


def pytest_itemcollected(item):
    if may_start_a_cluster(item.path):
        item.add_marker(pytest.mark.xdist_group(LANE))


@pytest.fixture(scope="session")
def shared():
    """Outside samples, which are read in place and are no part of the project."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("there is no ../shared folder with outside samples")
    return path


@pytest.fixture
def lease():
    """Takes one on a file, as root can in a container, even through a read-only mount."""
    before, files = signal.signal(signal.SIGIO, signal.SIG_IGN), []

    def take(path):
        files.append(file := os.open(path, os.O_RDONLY))
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        return lambda: fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)

    yield take
    for file in files:
        os.close(file)
    signal.signal(signal.SIGIO, before)
