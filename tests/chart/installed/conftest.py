"""One release on two nodes, in a cluster whose every namespace is `restricted` by default."""

import itertools

import pytest
from cluster.nodes import NODES

from chart.releases import Release, new_space, without_kubexpu

RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
CERTIFICATE_SECONDS = 30
"""So that the certificate is renewed again and again under these tests."""

_numbers = itertools.count()


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory, image, other_image):
    parent, images = tmp_path_factory.mktemp("chart"), (image, other_image)
    with without_kubexpu(parent, NODES[:2], images, "--pod-security=restricted") as sandbox:
        sandbox.call("POST", RUNTIME_CLASSES, {"metadata": {"name": "nvidia"}, "handler": "theirs"})
        yield sandbox


@pytest.fixture
def release(sandbox):
    release = Release(sandbox, "cards")
    if not release.is_installed():
        release.install(
            "agent.maxUnavailable=100%",
            "scheduler.alsoServe={volcano}",
            f"scheduler.certificateSeconds={CERTIFICATE_SECONDS}",
        )
    return release


@pytest.fixture
def space(release):
    space = new_space(release.sandbox, f"test-{next(_numbers)}", "baseline")
    yield space
    space.clear()
