import pytest
from setup.conftest import root as root

from doctor.hosts import Host


@pytest.fixture
def make_host(tmp_path):
    hosts = []

    def make_host(model):
        (directory := tmp_path / str(len(hosts))).mkdir()
        hosts.append(Host(directory, model))
        return hosts[-1]

    yield make_host
    for host in hosts:
        host.close()
