"""Configures a node's containerd and kubelet, inside the node's own root."""

import json
import shutil
import subprocess
from pathlib import Path

import tomlkit

from kubexpu.kube.api import Json
from kubexpu.native import native_path
from kubexpu.sandbox.images import PAUSE_IMAGE
from kubexpu.sandbox.layout import (
    HUB_ADDRESS,
    NETWORK,
    REGISTRY_PORT,
    Layout,
    NodePlan,
    Plan,
    Runtime,
)
from kubexpu.sandbox.node_root import CARD_STATE
from kubexpu.sandbox.supervisor import with_flags

CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")
MOST_PODS = 250


def containerd(plan: Plan, node: NodePlan) -> list[str]:
    uses_cdi = node.runtime is Runtime.CONTAINERD
    wrapper = "/run/kubexpu-runtime"
    if not uses_cdi:
        shutil.copy(native_path("kubexpu-runtime"), wrapper)
    runc = {
        "runtime_type": "io.containerd.runc.v2",
        "base_runtime_spec": _write("/etc/containerd/base.json", json.dumps(_base_spec())),
        "options": {"BinaryName": "runc" if uses_cdi else wrapper},
    }
    cri = {
        "sandbox_image": PAUSE_IMAGE,
        "enable_cdi": uses_cdi,
        "restrict_oom_score_adj": True,
        "disable_apparmor": True,
        "disable_hugetlb_controller": True,
        "containerd": {"runtimes": {"runc": runc}},
        "cni": {"bin_dir": plan.cni_dir},
        "registry": {"config_path": "/etc/containerd/hosts"},
    }
    config = {
        "version": 2,
        "disabled_plugins": ["io.containerd.internal.v1.opt"],  # It writes to the host's /opt.
        "plugins": {"io.containerd.grpc.v1.cri": cri},
    }
    hub = f"http://{HUB_ADDRESS}:{REGISTRY_PORT}"
    registry = {"server": hub, "host": {hub: {"capabilities": ["pull", "resolve"]}}}
    _write("/etc/containerd/hosts/localhost/hosts.toml", tomlkit.dumps(registry))
    _write("/etc/cni/net.d/sandbox.conflist", json.dumps(_pod_network(node)))
    _write("/etc/containerd/config.toml", tomlkit.dumps(config))
    return ["containerd"]


def kubelet(layout: Layout, node: NodePlan) -> list[str]:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "tlsCertFile": str(layout.pki / f"{node.name}.crt"),
        "tlsPrivateKeyFile": str(layout.pki / f"{node.name}.key"),
        "authentication": {"x509": {"clientCAFile": str(layout.pki / "ca.crt")}},
        "maxPods": MOST_PODS,
        # The machine is not kubelet's to manage.
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "failCgroupV1": False,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        "resolvConf": "",
        "featureGates": {"KubeletInUserNamespace": True},
        # Nothing is far away here, so nothing needs to be rationed.
        "nodeStatusUpdateFrequency": "1s",
        "nodeStatusReportFrequency": "5m",
        "serializeImagePulls": False,
        "registryPullQPS": 0,
    }
    flags = {
        "config": _write("/var/lib/kubelet/config.json", json.dumps(config)),
        "kubeconfig": layout.pki / f"{node.name}.conf",
        "node-ip": node.address,
    }
    return with_flags("kubelet", flags=flags)


def _base_spec() -> Json:
    """Every container shares the kernel, and the simulated cards' state stands for part of it."""
    spec: Json = json.loads(subprocess.check_output(["ctr", "oci", "spec"]))
    spec["process"].pop("rlimits", None)
    spec["mounts"] = [mount for mount in spec["mounts"] if mount["destination"] != "/run"]
    spec["mounts"].append(
        {"destination": CARD_STATE, "source": CARD_STATE, "type": "bind", "options": ["bind"]}
    )
    return spec


def _pod_network(node: NodePlan) -> Json:
    addresses = {"type": "host-local", "subnet": node.pod_range, "routes": [{"dst": NETWORK}]}
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": addresses}
    return {"cniVersion": "0.4.0", "name": "sandbox", "plugins": [bridge]}


def _write(path: str, content: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return path
