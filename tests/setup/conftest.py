import pytest

from setup.roots import Root


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """Also the default of --host-root, so that no test here can set up the machine itself."""
    root = Root(tmp_path / "root")
    monkeypatch.setenv("KUBEXPU_HOST_ROOT", str(root.directory))
    return root
