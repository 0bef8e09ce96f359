import pytest
from simcard.rig import Host
from simcard.runtimes import Cann, Cuda


@pytest.fixture
def make_host(tmp_path):
    return lambda model, **options: Host(tmp_path, model, **options)


@pytest.fixture(params=[Cuda, Cann])
def runtime(request):
    """Each vendor's runtime in turn. Call it with `host` to open the first chip."""
    return request.param


@pytest.fixture
def host(make_host, runtime):
    return make_host(runtime.model)
