"""A small sandbox of their own, since these tests take its parts away."""

import pytest
from cluster.conftest import space  # noqa: F401
from cluster.harness import running

CLUSTERS = (
    pytest.param(("1.34.3", "containerd"), id="1.34"),
    pytest.param(("1.22.4", "docker"), id="1.22", marks=pytest.mark.slow),
)


@pytest.fixture(scope="package", params=CLUSTERS)
def sandbox(request, tmp_path_factory):
    kubernetes, runtime = request.param
    directory = tmp_path_factory.mktemp("restarts")
    with running(directory, [("910b", runtime)], "--kubernetes", kubernetes) as sandbox:
        yield sandbox
