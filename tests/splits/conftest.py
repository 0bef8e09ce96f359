"""A sandbox of their own, since these tests change how its chips are divided."""

import pytest
from cluster.conftest import fault, space  # noqa: F401
from cluster.harness import eventually, running

from splits.nodes import DUO, NODES, partitions, set_mode, state_of


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    with running(tmp_path_factory.mktemp("splits"), NODES) as sandbox:
        yield sandbox


@pytest.fixture
def hard(space, sandbox):  # noqa: F811
    """The 310P node in hard mode. Afterwards no vNPU may be left, nor a note of one."""
    set_mode(sandbox, DUO, "hard")
    yield
    space.clear()
    eventually(lambda: not partitions(sandbox) and not [*state_of(sandbox).glob("made/*/*")], 30)
