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
    runc = {
        "runtime_type": "io.containerd.runc.v2",
        "base_runtime_spec": write_config("/etc/containerd/base.json", json.dumps(_base_spec())),
        "options": {"BinaryName": "runc" if uses_cdi else install_wrapper()},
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
    write_config("/etc/containerd/hosts/localhost/hosts.toml", tomlkit.dumps(registry))
    write_config("/etc/containerd/config.toml", tomlkit.dumps(config))
    return ["containerd"]


def install_wrapper() -> str:
    return str(shutil.copy(native_path("kubexpu-runtime"), "/run/kubexpu-runtime"))


def kubelet(layout: Layout, node: NodePlan) -> list[str]:
    plan = layout.read_plan()
    write_config("/etc/cni/net.d/sandbox.conflist", json.dumps(_pod_network(node)))
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "tlsCertFile": str(layout.pki / f"{node.name}.crt"),
        "tlsPrivateKeyFile": str(layout.pki / f"{node.name}.key"),
        "authentication": {"x509": {"clientCAFile": str(layout.pki / "ca.crt")}},
        "maxPods": MOST_PODS,
        # The machine is not kubelet's to manage.
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        "resolvConf": "",
        # Nothing is far away here, so nothing needs to be rationed.
        "nodeStatusUpdateFrequency": "1s",
        "nodeStatusReportFrequency": "5m",
        "serializeImagePulls": False,
        "registryPullQPS": 0,
    }
    if plan.minor >= 22:
        config["featureGates"] = {"KubeletInUserNamespace": True}
    if plan.minor >= 31:
        config["failCgroupV1"] = False
    flags = {
        "config": write_config("/var/lib/kubelet/config.json", json.dumps(config)),
        "kubeconfig": layout.pki / f"{node.name}.conf",
        "node-ip": node.address,
    }
    return with_flags("kubelet", flags=flags | _engine_flags(plan, node))


def _engine_flags(plan: Plan, node: NodePlan) -> dict[str, str]:
    if node.runtime is Runtime.DOCKER:
        return {
            "network-plugin": "cni",
            "cni-bin-dir": plan.cni_dir,
            "pod-infra-container-image": PAUSE_IMAGE,
        }
    endpoint = {"container-runtime-endpoint": f"unix://{CONTAINERD_SOCKET}"}
    return endpoint | ({"container-runtime": "remote"} if plan.minor < 24 else {})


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


def write_config(path: str, content: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return path
