"""The command lines of etcd and of Kubernetes' own control plane."""

import json
from pathlib import Path

from kubexpu.sandbox.layout import API_PORT, HUB_ADDRESS, SERVICE_RANGE, Layout, PodSecurity
from kubexpu.sandbox.supervisor import with_flags

ETCD = "http://127.0.0.1:2379"
NEED_CONTROLLERS = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
"""Admission plugins that leave work to a controller, of which a cluster without nodes runs none."""


def etcd(layout: Layout) -> list[str]:
    flags = {
        "data-dir": layout.directory / "etcd",
        "listen-client-urls": ETCD,
        "advertise-client-urls": ETCD,
        "listen-peer-urls": "http://127.0.0.1:2380",
        "heartbeat-interval": 20,
        "election-timeout": 100,
        "unsafe-no-fsync": "true",
    }
    return with_flags("etcd", flags=flags)


def api_server(layout: Layout) -> list[str]:
    pki = layout.pki
    flags = {
        "etcd-servers": ETCD,
        "advertise-address": HUB_ADDRESS,
        "secure-port": API_PORT,
        "service-cluster-ip-range": SERVICE_RANGE,
        "tls-cert-file": pki / "hub.crt",
        "tls-private-key-file": pki / "hub.key",
        "client-ca-file": pki / "ca.crt",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "allow-privileged": "true",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": pki / "tokens.key",
        "service-account-signing-key-file": pki / "tokens.key",
        "kubelet-certificate-authority": pki / "ca.crt",
        "kubelet-client-certificate": pki / "admin.crt",
        "kubelet-client-key": pki / "admin.key",
        "kubelet-preferred-address-types": "InternalIP",
        # With no kube-proxy here, a webhook's Service is reached at one of its pods.
        "enable-aggregator-routing": "true",
    }
    plan = layout.read_plan()
    if not plan.nodes:
        flags["disable-admission-plugins"] = ",".join(NEED_CONTROLLERS)
    if plan.pod_security is not PodSecurity.PRIVILEGED:
        flags["admission-control-config-file"] = _enforce(layout, plan.pod_security)
    return with_flags("kube-apiserver", flags=flags)


def _enforce(layout: Layout, level: PodSecurity) -> Path:
    settings = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": level},
    }
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": settings}],
    }
    (path := layout.directory / "admission.json").write_text(json.dumps(admission))
    return path


def controller_manager(layout: Layout) -> list[str]:
    flags = {
        "root-ca-file": layout.pki / "ca.crt",
        "service-account-private-key-file": layout.pki / "tokens.key",
        "use-service-account-credentials": "true",
        # Its default is a directory of the host, which it would create.
        "flex-volume-plugin-dir": layout.directory / "flex-volumes",
        "kube-api-qps": 200,
        "kube-api-burst": 400,
    }
    return _client("kube-controller-manager", layout, flags)


def stock_scheduler(layout: Layout) -> list[str]:
    return _client("kube-scheduler", layout, {})


def _client(program: str, layout: Layout, flags: dict[str, object]) -> list[str]:
    common = {
        "kubeconfig": layout.pki / f"{program}.conf",
        "leader-elect": "false",
        "secure-port": 0,
    }
    return with_flags(program, flags=common | flags)
