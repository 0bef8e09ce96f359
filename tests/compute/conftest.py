import pytest

from benchmarks._tenants import Server, build_load


@pytest.fixture(scope="session")
def load_program(tmp_path_factory):
    return build_load(tmp_path_factory.mktemp("load"))


@pytest.fixture(params=["910b", "a100"])
def server(request, tmp_path, load_program):
    return Server(request.param, tmp_path, load_program)


@pytest.fixture
def one_server(tmp_path, load_program):
    """For the rules, which both vendors share."""
    return Server("910b", tmp_path, load_program)
