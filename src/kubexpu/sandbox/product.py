"""Installs kubexpu in the sandbox. Its services run as processes, with a pod's credentials."""

import base64
import shutil
import subprocess
from pathlib import Path
from string import Template

from kubexpu.kube.api import Api
from kubexpu.kube.credentials import SERVICE_ACCOUNT_DIR
from kubexpu.kube.definitions import install_missing
from kubexpu.sandbox.layout import HUB_ADDRESS, WEBHOOK_PORT, Layout, NodePlan
from kubexpu.sandbox.pki import VALIDITY
from kubexpu.sandbox.supervisor import python_module, with_flags

MANIFESTS = Path(__file__).parent / "manifests"

CCE_MODELS = ("310",)
"""These nodes advertise Huawei Cloud's resource names, so that both sets are in use."""
OPERATOR_FILE = Path("/etc/kubexpu/site.conf")
"""Stands for an operator's own list of driver files."""


async def install(api: Api, layout: Layout) -> None:
    values = {
        "url": f"https://{HUB_ADDRESS}:{WEBHOOK_PORT}",
        "ca": base64.b64encode((layout.pki / "ca.crt").read_bytes()).decode(),
    }
    paths = set(MANIFESTS.glob("*.yaml"))
    if not layout.read_plan().nodes:
        paths.remove(MANIFESTS / "webhooks.yaml")  # No scheduler is started to answer them.
    texts = [Template(path.read_text()).substitute(values) for path in sorted(paths)]
    create = ["kubectl", f"--kubeconfig={layout.pki / 'admin.conf'}", "--cache-dir=/run/kubectl"]
    subprocess.run(
        [*create, "create", "--validate=false", "--filename=-"],
        input="---\n".join(texts),
        text=True,
        check=True,
    )
    await install_missing(api)
    for service in ("agent", "scheduler"):
        path = f"/api/v1/namespaces/kubexpu/serviceaccounts/kubexpu-{service}/token"
        reply = await api.create(
            path, {"spec": {"expirationSeconds": int(VALIDITY.total_seconds())}}
        )
        (layout.pki / f"{service}.token").write_text(reply["status"]["token"])


def scheduler(layout: Layout) -> list[str]:
    _act_as(layout, "scheduler")
    flags = {
        "tls-cert": layout.pki / "hub.crt",
        "tls-key": layout.pki / "hub.key",
        "webhook-port": WEBHOOK_PORT,
        "also-serve": "volcano",
    }
    return with_flags(*python_module("kubexpu", "scheduler"), flags=flags)


def agent(layout: Layout, node: NodePlan) -> list[str]:
    _act_as(layout, "agent")
    OPERATOR_FILE.write_text(f"node={node.name}\n")
    names = ["--cce-names"] if node.model in CCE_MODELS else []
    flags = {"node": node.name, "driver-file": OPERATOR_FILE}
    return with_flags(*python_module("kubexpu", "agent", *names), flags=flags)


def _act_as(layout: Layout, service: str) -> None:
    """Puts the token where a pod would find it. The hub and each node have a /run of their own."""
    SERVICE_ACCOUNT_DIR.mkdir(parents=True)
    shutil.copy(layout.pki / "ca.crt", SERVICE_ACCOUNT_DIR)
    shutil.copy(layout.pki / f"{service}.token", SERVICE_ACCOUNT_DIR / "token")
