import pytest
from simcard.rig import Host


@pytest.fixture
def make_host(tmp_path):
    return lambda model, **options: Host(tmp_path, model, **options)
