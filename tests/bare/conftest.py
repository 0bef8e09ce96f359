"""One real API server with no kubelets, shared by these tests. Each starts its own schedulers."""

import itertools

import pytest
from cluster.harness import Namespace, Sandbox, require_sandbox

from kubexpu.sandbox.bare import bare_cluster

_numbers = itertools.count()


@pytest.fixture(scope="package")
def control_plane(tmp_path_factory):
    require_sandbox()
    with bare_cluster(tmp_path_factory.mktemp("bare") / "sandbox") as cluster:
        yield cluster


@pytest.fixture
def api(control_plane):
    return Sandbox(control_plane.layout.directory)


@pytest.fixture
def space(api):
    space = Namespace(api, f"test-{next(_numbers)}")
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": space.name}})
    return space


@pytest.fixture
def bare(control_plane, api, space):
    """Afterwards its processes are gone, and so are all nodes and the namespace's pods."""
    yield control_plane
    control_plane.stop_all()
    api.call("DELETE", f"{space.path}/pods", gracePeriodSeconds=0)
    api.call("DELETE", "/api/v1/nodes")
    api.call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kubexpu/leases")
