"""The webhook's certificates, and when one succeeds another.

Each is signed by its own key, and the API server trusts all that are stored. A successor is stored
after two thirds of a life and served after five sixths, so every API server and replica has long
known it by then. Replicas need no leader for that: the times follow from the certificates.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

SKEW = timedelta(hours=1)
"""A certificate is valid from this long before it was made, for an API server's slow clock."""
RENEWED_AT, REPLACED_AT = 2 / 3, 5 / 6
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Certificate:
    pem: bytes
    """With its key."""
    x509: x509.Certificate

    @property
    def name(self) -> str:
        return f"{self.x509.serial_number:x}.pem"

    @property
    def public_pem(self) -> bytes:
        return self.x509.public_bytes(_PEM)

    def time_at(self, share_of_life: float) -> datetime:
        made = self.x509.not_valid_before_utc + SKEW
        return made + share_of_life * (self.x509.not_valid_after_utc - made)


def issue(host: str, life: timedelta, now: datetime) -> Certificate:
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    # Verifiers look an issuer up by its name, so two that are trusted together must differ in it.
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"kubexpu {serial:x}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Certificate(certificate.public_bytes(_PEM) + secret, certificate)


def read(pem: bytes, host: str) -> Certificate | None:
    """None for one that is damaged, lacks its key, or is another host's."""
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        key = serialization.load_pem_private_key(pem, password=None)
        hosts = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.ExtensionNotFound):
        return None
    fits = key.public_key() == certificate.public_key() and x509.DNSName(host) in hosts
    return Certificate(pem, certificate) if fits else None


def renewed(
    stored: Iterable[Certificate], host: str, life: timedelta, now: datetime
) -> list[Certificate]:
    """Those to store now, oldest first."""
    valid = [each for each in stored if each.time_at(0) - SKEW <= now < each.time_at(1)]
    valid.sort(key=lambda each: (each.time_at(0), each.name))
    if all(each.time_at(RENEWED_AT) <= now for each in valid):
        valid.append(issue(host, life, now))
    return valid


def to_serve(certificates: Sequence[Certificate], now: datetime) -> Certificate:
    """From what `renewed` returned."""
    return next(each for each in certificates if now < each.time_at(REPLACED_AT))


def next_change(certificates: Iterable[Certificate], now: datetime) -> datetime:
    times = (each.time_at(share) for each in certificates for share in (RENEWED_AT, REPLACED_AT, 1))
    return min(time for time in times if time > now)
