import pytest
from hypothesis import HealthCheck, given, settings

DEEP = 40


@pytest.fixture(params=[1, pytest.param(DEEP, marks=pytest.mark.slow)], ids=["quick", "deep"])
def fuzz(request):
    """Runs the function that it decorates on values of the strategies, always the same ones."""

    def on(*strategies, examples=60):
        effort = settings(
            max_examples=examples * request.param, suppress_health_check=list(HealthCheck)
        )
        return lambda check: effort(given(*strategies)(check))()

    return on
