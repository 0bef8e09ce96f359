"""Which cluster a user's command is about."""

import os
from pathlib import Path

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.sandbox.layout import Layout
from kubexpu.sandbox.teardown import is_running


def users_kubeconfig(named: Path | None) -> Path | None:
    """None leaves the choice to the usual places. Where those are empty, it is the sandbox's."""
    if named and not named.exists():
        raise UsageError(f"cannot read the kubeconfig {named}: there is no such file")
    in_environment = os.environ.get("KUBECONFIG") or "KUBERNETES_SERVICE_HOST" in os.environ
    if named or in_environment or (Path.home() / ".kube/config").exists():
        return named
    if is_running(layout := Layout.default()):
        return layout.kubeconfig
    raise KubexpuError("there is no cluster to ask: give --kubeconfig, or set KUBECONFIG")
