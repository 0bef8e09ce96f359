"""Where the API server is, and how to prove who we are."""

import os
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from kubexpu.errors import KubexpuError

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    authorization: Callable[[], Awaitable[str | None]]
    """Asked before every request, because tokens rotate."""
    server_name: str | None = None


async def load_credentials(kubeconfig: Path | None = None) -> Credentials:
    """A kubeconfig if one is named, else the pod's service account, else the user's kubeconfig."""
    if kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _from_service_account()
    return await _from_kubeconfig(kubeconfig)


def _from_service_account() -> Credentials:
    async def authorization() -> str:
        return f"Bearer {(SERVICE_ACCOUNT_DIR / 'token').read_text().strip()}"

    server = URL.build(
        scheme="https",
        host=os.environ["KUBERNETES_SERVICE_HOST"],
        port=int(os.environ.get("KUBERNETES_SERVICE_PORT", 443)),
    )
    tls = ssl.create_default_context(cafile=SERVICE_ACCOUNT_DIR / "ca.crt")
    return Credentials(str(server), tls, authorization)


async def _from_kubeconfig(path: Path | None) -> Credentials:
    # This import costs 0.6 s and 50 MiB, which the services in a cluster are spared.
    import yaml
    from kubernetes_asyncio import client, config

    from kubexpu.kube.kubeconfigs import check_kubeconfigs

    settings = client.Configuration()
    refusal = f"cannot read the kubeconfig {path or os.environ.get('KUBECONFIG', '~/.kube/config')}"
    if path and not path.exists():
        raise KubexpuError(f"{refusal}: there is no such file")
    try:
        check_kubeconfigs(str(path or os.environ.get("KUBECONFIG", "~/.kube/config")))
        await config.load_kube_config(str(path) if path else None, client_configuration=settings)
    except (KubexpuError, config.ConfigException, yaml.YAMLError, OSError, ValueError) as error:
        raise KubexpuError(f"{refusal}: {error}") from error
    except (TypeError, AttributeError, KeyError) as error:  # The client does not check its shape.
        raise KubexpuError(f"{refusal}: it has no clusters, users and contexts") from error

    async def authorization() -> str | None:
        return await settings.get_api_key_with_prefix("BearerToken")

    tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    if not settings.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return Credentials(str(settings.host), tls, authorization, settings.tls_server_name)
