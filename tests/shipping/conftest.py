import os
import shutil

import pytest

from kubexpu.sandbox.fetching import debian_mirror
from release.archive import archive_name, build_archive
from release.image import build_image
from release.project import Architecture


@pytest.fixture(scope="session")
def debian():
    if not (shutil.which("apt-get") and debian_mirror()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the image is built on Debian")


@pytest.fixture(scope="session")
def image(debian, tmp_path_factory):
    build_image(file := tmp_path_factory.mktemp("image") / "image.tar")
    return file


@pytest.fixture(scope="session")
def archive(debian, tmp_path_factory):
    here = Architecture.of_this_host()
    build_archive(file := tmp_path_factory.mktemp("archive") / f"{archive_name(here)}.tar.gz", here)
    return file
