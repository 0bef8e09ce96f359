from chart.conftest import image  # noqa: F401
from setup.conftest import machine, root, tools  # noqa: F401
