import pytest
from cluster.conftest import space  # noqa: F401
from cluster.harness import eventually, running

from moving.nodes import MovingNode


@pytest.fixture(scope="module")
def sandbox(request, tmp_path_factory):
    with running(tmp_path_factory.mktemp("moving"), request.module.NODES) as sandbox:
        yield sandbox


@pytest.fixture
def moving(space, sandbox):  # noqa: F811
    """Gives nodes to move. Afterwards the agent has them all again."""
    nodes = []

    def moving(name, *resource):
        nodes.append(MovingNode(sandbox, name, *resource))
        return nodes[-1]

    yield moving
    space.clear()
    for node in nodes:
        node.restore()
    for node in nodes:
        eventually(lambda node=node: not node.holds)
