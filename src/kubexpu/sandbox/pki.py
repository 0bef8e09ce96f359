"""The sandbox's certificate authority, and the identities that it signs."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from kubexpu.sandbox.layout import API_ADDRESS, HUB_ADDRESS, Layout, Plan

VALIDITY = timedelta(days=365)
API_NAMES = ("localhost", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")


def create_identities(layout: Layout, plan: Plan, outside_port: int) -> None:
    """Leaves NAME.crt and NAME.key for each, and NAME.conf for those that call the API server."""
    authority = _Authority(layout.pki)
    authority.issue(
        "hub", "hub", addresses=("127.0.0.1", HUB_ADDRESS, API_ADDRESS), names=API_NAMES
    )
    authority.issue("tokens", "service account tokens")
    authority.issue("admin", "admin", group="system:masters")
    authority.write_kubeconfig("admin", f"127.0.0.1:{outside_port}", layout.kubeconfig)
    for component in ("kube-controller-manager", "kube-scheduler"):
        authority.issue(component, f"system:{component}")
    for node in plan.nodes:
        user = f"system:node:{node.name}"
        authority.issue(node.name, user, group="system:nodes", addresses=(node.address,))


class _Authority:
    def __init__(self, directory: Path) -> None:
        directory.mkdir()
        self._directory = directory
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject("kubexpu sandbox")
        signing_only = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
        certificate = (
            self._draft(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signing_only, critical=True)
        )
        self._save("ca", certificate, self._key)

    def issue(
        self,
        name: str,
        user: str,
        *,
        group: str | None = None,
        addresses: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._draft(_subject(user, group), key)
        if addresses:
            hosts = [
                *(x509.IPAddress(ip_address(each)) for each in addresses),
                *map(x509.DNSName, names),
            ]
            certificate = certificate.add_extension(x509.SubjectAlternativeName(hosts), False)
        self._save(name, certificate, key)
        self.write_kubeconfig(name, API_ADDRESS, self._directory / f"{name}.conf")

    def write_kubeconfig(self, name: str, server: str, path: Path) -> None:
        def embed(file: str) -> str:
            return base64.b64encode((self._directory / file).read_bytes()).decode()

        cluster = {"server": f"https://{server}", "certificate-authority-data": embed("ca.crt")}
        user = {
            "client-certificate-data": embed(f"{name}.crt"),
            "client-key-data": embed(f"{name}.key"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name}}],
            "current-context": "sandbox",
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))

    def _draft(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey
    ) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        issuer_key = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + VALIDITY)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(issuer_key, False)
        )

    def _save(
        self, name: str, draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey
    ) -> None:
        pem = serialization.Encoding.PEM
        certificate = draft.sign(self._key, hashes.SHA256())
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self._directory / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
        (self._directory / f"{name}.key").write_bytes(secret)


def _subject(user: str, group: str | None = None) -> x509.Name:
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, user)])
