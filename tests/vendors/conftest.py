import pytest

from kubexpu.vendors.hostfiles import HostFiles


@pytest.fixture
def host(tmp_path):
    return HostFiles(tmp_path)


@pytest.fixture
def put(tmp_path):
    """Writes a file, or makes a link, on the host whose root is tmp_path."""

    def put(path, text="", *, link_to=None):
        file = tmp_path / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if link_to:
            file.symlink_to(link_to)
        else:
            file.write_bytes(text.encode())

    return put
