"""Where the API server is, and how to prove who we are."""

import asyncio
import logging
import os
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from yarl import URL

from kubexpu.errors import KubexpuError

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")
RENEW_SECONDS = 60
"""As often as Kubernetes' own client reads a token file."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    authorization: Callable[[], Awaitable[str | None]]
    """Asked before every request, because tokens rotate."""
    server_name: str | None = None
    proxy: str | None = None


async def load_credentials(kubeconfig: Path | None = None) -> Credentials:
    """A kubeconfig if one is named, else the pod's service account, else the user's kubeconfig."""
    if uses_service_account(kubeconfig):
        return _from_service_account()
    return await _from_kubeconfig(kubeconfig)


def uses_service_account(kubeconfig: Path | None) -> bool:
    is_named = kubeconfig or os.environ.get("KUBECONFIG")
    return not is_named and "KUBERNETES_SERVICE_HOST" in os.environ


def _from_service_account() -> Credentials:
    async def authorization() -> str:
        return f"Bearer {(SERVICE_ACCOUNT_DIR / 'token').read_text().strip()}"

    server = URL.build(
        scheme="https",
        host=os.environ["KUBERNETES_SERVICE_HOST"],
        port=int(os.environ.get("KUBERNETES_SERVICE_PORT", 443)),
    )
    return Credentials(str(server), _trusting(SERVICE_ACCOUNT_DIR / "ca.crt"), authorization)


async def _from_kubeconfig(path: Path | None) -> Credentials:
    # This import costs 0.6 s and 50 MiB, which the services in a cluster are spared.
    import yaml
    from kubernetes_asyncio import client, config

    from kubexpu.kube.kubeconfigs import check_kubeconfigs

    settings = client.Configuration()
    paths = str(path or os.environ.get("KUBECONFIG") or "~/.kube/config")
    refusal = f"cannot read the kubeconfig {paths}"
    if path and not path.exists():
        raise KubexpuError(f"{refusal}: there is no such file")
    try:
        check_kubeconfigs(paths)
        loader = await config.load_kube_config(paths, client_configuration=settings)
    except (KubexpuError, config.ConfigException, yaml.YAMLError, OSError, ValueError) as error:
        raise KubexpuError(f"{refusal}: {error}") from error
    except (TypeError, AttributeError, KeyError) as error:  # The client does not check its shape.
        raise KubexpuError(f"{refusal}: it has no clusters, users and contexts") from error

    if (proxy := settings.proxy or None) and not str(proxy).startswith(("http://", "https://")):
        raise KubexpuError(f"{refusal}: its proxy-url must start with http:// or https://")
    renew = _now_and_then(partial(loader.load_and_set, settings))

    async def authorization() -> str | None:
        if "BearerToken" not in settings.api_key:
            return None
        await renew()
        return str(settings.api_key["BearerToken"]).strip()  # A file's may end in a newline.

    tls = _trusting(settings.ssl_ca_cert)
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    # The client copies an inline key to /tmp until Python exits, which a killed process never does.
    getattr(config.kube_config, "_cleanup_temp_files", lambda: None)()
    if not settings.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return Credentials(str(settings.host), tls, authorization, settings.tls_server_name, proxy)


def _now_and_then(reload: Callable[[], Awaitable[None]]) -> Callable[[], Awaitable[None]]:
    """Left to itself, the client keeps a plugin's or a file's first token for good."""
    clock, alone = asyncio.get_running_loop().time, asyncio.Lock()
    due = clock() + RENEW_SECONDS

    async def renew() -> None:
        nonlocal due
        async with alone:
            if clock() >= due:
                due = clock() + RENEW_SECONDS
                try:
                    await reload()
                except Exception as error:  # Whatever a plugin or its provider has answered.
                    log.warning("the token was not renewed, so the last one is used: %s", error)

    return renew


def _trusting(authorities: Path | str | None) -> ssl.SSLContext:
    """Judges a chain as kubectl does. Any of the authorities may end it, though it be no root, and
    it may lack the extensions that Python asks for since 3.13, as those of EKS and MicroK8s do."""
    tls = ssl.create_default_context(cafile=authorities)
    tls.verify_flags = tls.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return tls
