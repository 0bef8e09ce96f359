import pytest
from cluster.harness import require_sandbox
from shipping.builds import build_other_image

from release.image import build_image


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    require_sandbox()
    build_image(archive := tmp_path_factory.mktemp("image") / "image.tar")
    return archive


@pytest.fixture(scope="session")
def other_image(tmp_path_factory):
    require_sandbox()
    build_other_image(archive := tmp_path_factory.mktemp("image") / "other.tar")
    return archive
