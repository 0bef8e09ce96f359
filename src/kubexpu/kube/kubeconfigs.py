"""Holds kubeconfig files to our limits before the Kubernetes client, which has none, reads them."""

import os
from pathlib import Path

from kubexpu.kube.documents import load_yaml, read_text


def check_kubeconfigs(paths: str) -> None:
    """Takes a list as `$KUBECONFIG` holds it. Raises ManifestError or OSError."""
    for name in filter(None, paths.split(os.pathsep)):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 - a Path's raises for an unknown user.
        # What is read from a pipe here would be lost to the client.
        if path.exists() and not path.is_fifo():
            with path.open("rb") as file:
                load_yaml(read_text(file))
