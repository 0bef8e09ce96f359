"""Installs kubexpu in the sandbox with no image: its services run as processes.

Their rights and webhooks are the chart's, and they find their tokens where a pod would.
"""

import base64
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import yaml

from kubexpu.chart import chart_path
from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, Json
from kubexpu.kube.credentials import SERVICE_ACCOUNT_DIR
from kubexpu.kube.definitions import install_missing
from kubexpu.sandbox.helm import helm_command
from kubexpu.sandbox.layout import HUB_ADDRESS, WEBHOOK_PORT, Layout, NodePlan
from kubexpu.sandbox.pki import VALIDITY
from kubexpu.sandbox.supervisor import python_module, with_flags

CCE_MODELS = ("310",)
"""These nodes advertise Huawei Cloud's resource names, so that both sets are in use."""
OPERATOR_FILE = Path("/etc/kubexpu/site.conf")
"""Stands for an operator's own list of driver files."""

_NEED_A_PODS_TOKEN = ("kubexpu-agent-node", "evictions.kubexpu.io")
"""Only that names a node."""


async def install(api: Api, layout: Layout) -> None:
    plan = layout.read_plan()
    items = _rendered(layout, "namespace", "agent-rights", "scheduler-rights")
    if plan.nodes:  # Otherwise no agent is started, and no scheduler to answer the webhooks.
        items += webhooks(layout, WEBHOOK_PORT)
        if plan.minor >= 30:
            items += _rendered(layout, "agent-policies")
    create(layout, (each for each in items if each["metadata"]["name"] not in _NEED_A_PODS_TOKEN))
    await install_missing(api)
    for service in ("agent", "scheduler"):
        await write_token(api, "kubexpu", f"kubexpu-{service}", layout.pki / f"{service}.token")


def webhooks(layout: Layout, port: int) -> list[Json]:
    """The mutating and the validating configuration, for a scheduler at that port of the hub."""
    authority = base64.b64encode((layout.pki / "ca.crt").read_bytes()).decode()

    def at_the_hub(hooks: list[Json]) -> Iterator[Json]:
        for hook in hooks:
            url = f"https://{HUB_ADDRESS}:{port}{hook['clientConfig']['service']['path']}"
            if hook["name"] not in _NEED_A_PODS_TOKEN:
                yield hook | {"clientConfig": {"url": url, "caBundle": authority}}

    return [
        item | {"webhooks": list(at_the_hub(item["webhooks"]))}
        for item in _rendered(layout, "webhooks")
        if "webhooks" in item
    ]


def create(layout: Layout, items: Iterable[Json]) -> None:
    """From inside the hub."""
    kubectl = ["kubectl", f"--kubeconfig={layout.pki / 'admin.conf'}", "--cache-dir=/run/kubectl"]
    subprocess.run(
        [*kubectl, "create", "--validate=false", "--filename=-"],
        input=msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": list(items)}),
        check=True,
    )


async def write_token(api: Api, namespace: str, account: str, file: Path) -> None:
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    reply = await api.create(path, {"spec": {"expirationSeconds": int(VALIDITY.total_seconds())}})
    file.write_text(reply["status"]["token"])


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


def render_chart(layout: Layout, helm: Path) -> None:
    """Before the hub starts."""
    options = ["--namespace=kubexpu", "--no-hooks", "--set=createNamespace=true"]
    options += [
        f"--kube-version={layout.read_plan().kubernetes}",
        f"--output-dir={layout.directory}",
    ]
    command = [*helm_command(layout, helm), "template", "kubexpu", str(chart_path()), *options]
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise KubexpuError(f"cannot render the chart: {result.stderr.strip()}")


def _rendered(layout: Layout, *templates: str) -> list[Json]:
    paths = (layout.directory / f"kubexpu/templates/{name}.yaml" for name in templates)
    return [item for path in paths for item in yaml.safe_load_all(path.read_text()) if item]


def _act_as(layout: Layout, service: str) -> None:
    """Puts the token where a pod would find it. The hub and each node have a /run of their own."""
    SERVICE_ACCOUNT_DIR.mkdir(parents=True)
    shutil.copy(layout.pki / "ca.crt", SERVICE_ACCOUNT_DIR)
    shutil.copy(layout.pki / f"{service}.token", SERVICE_ACCOUNT_DIR / "token")
