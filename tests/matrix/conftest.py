"""The clusters that users run, old and new."""

import pytest
from cluster.conftest import fault, space  # noqa: F401
from cluster.harness import running
from cluster.nodes import NODES

# Conda-forge has no release from 1.26 to 1.28, so the next one stands for them.
CLUSTERS = (
    ("1.20.3", "docker"),
    ("1.22.4", "docker"),
    ("1.29.4", "containerd-1.6"),
)
"""The newest, with CDI, is the one that tests/cluster runs on."""


@pytest.fixture(scope="package", params=CLUSTERS, ids="-".join)
def sandbox(request, tmp_path_factory):
    kubernetes, runtime = request.param
    nodes = [(model, runtime) for model, _ in NODES]
    with running(tmp_path_factory.mktemp("matrix"), nodes, "--kubernetes", kubernetes) as sandbox:
        yield sandbox
