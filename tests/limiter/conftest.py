import pytest
from limiter.harness import running


@pytest.fixture(params=["910b", "a100"])
def server(request, tmp_path):
    with running(request.param, tmp_path) as server:
        yield server


@pytest.fixture
def ascend(tmp_path):
    with running("910b", tmp_path) as server:
        yield server


@pytest.fixture
def nvidia(tmp_path):
    with running("a100", tmp_path) as server:
        yield server
