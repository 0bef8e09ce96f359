import itertools
import json

import pytest

from cluster.harness import Namespace, eventually, running
from cluster.nodes import NODES

_numbers = itertools.count()


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster"), NODES) as sandbox:
        yield sandbox


@pytest.fixture
def space(sandbox):
    """A namespace of its own. Afterwards every card must be free again, by every account."""
    space = Namespace(sandbox, f"test-{next(_numbers)}")
    sandbox.call("POST", "/api/v1/namespaces", {"metadata": {"name": space.name}})
    eventually(lambda: sandbox.call("GET", f"{space.path}/serviceaccounts/default"))
    yield space
    space.clear()
    eventually(
        lambda: all(is_idle(sandbox, node.name) for node in sandbox.layout.read_plan().nodes)
    )


@pytest.fixture
def fault(space, sandbox):
    """Raises faults. Afterwards it heals the chips, and has them forgiven: tests share them."""
    sick, touched = set(), set()

    def fault(node, chip, code):
        (sick.discard if code == "clear" else sick.add)((node, chip))
        touched.add((node, chip))
        sandbox.command("sandbox", "fault", node, chip, code, check=True)

    def is_whole(name):
        node = sandbox.node(name)
        assert "kubexpu.io/cordons" not in node["metadata"]["annotations"]
        return not (report_of(node)["faults"] or report_of(node)["holds"])

    yield fault
    for node, chip in list(sick):
        fault(node, chip, "clear")
    for node, chip in touched:
        sandbox.command("uncordon", node, chip, f"--kubeconfig={sandbox.layout.kubeconfig}")
    eventually(lambda: all(is_whole(node) for node, _ in touched))


def report_of(node):
    return json.loads(node["metadata"]["annotations"]["kubexpu.io/inventory"])


def is_idle(sandbox, name):
    node = sandbox.node(name)
    report = report_of(node)
    (inventory,) = report["inventories"]
    assert node["status"]["allocatable"][inventory["resource"]] == str(len(inventory["chips"]))
    assert not report["withheld"]
    state = sandbox.layout.node(name) / "var/lib/kubexpu"
    assert not [*state.glob("claims/*"), *state.glob("ledger/*"), *state.glob("commons/*/*")]
    assert not any(chip.processes for chip in sandbox.accounts(name))
    return True
