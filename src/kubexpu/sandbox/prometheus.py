"""A real Prometheus in the hub, with the scrape configuration, rights and alerts that we ship."""

from pathlib import Path

import aiohttp

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, Json
from kubexpu.monitoring import parts
from kubexpu.sandbox import product
from kubexpu.sandbox.layout import API_ADDRESS, HUB_ADDRESS, Layout
from kubexpu.sandbox.supervisor import with_flags
from kubexpu.waiting import wait_until

ADDRESS, PORT = "127.0.0.1", 9090
"""In the hub's network, where no pod can reach it."""
SCRAPE_SECONDS = 2
STARTUP_SECONDS = 60

SITE = parts.Site()


async def install(api: Api, layout: Layout, program: str) -> list[str]:
    """Returns the command line. The hub's own token is the scheduler's, so it gets another."""
    namespace, name = SITE.account
    account = {"name": name, "namespace": namespace}
    objects = [
        _namespace(namespace),
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
        *parts.rights(SITE),
    ]
    if layout.read_plan().with_kubexpu:
        objects += _scheduler_service()
    else:  # Its right to look for the schedulers is of this namespace.
        objects.insert(0, _namespace(SITE.namespace))
    product.create(layout, objects)
    await product.write_token(api, namespace, name, token := layout.pki / "prometheus.token")
    (configuration := layout.directory / "prometheus.yml").write_text(
        parts.as_yaml(_configuration(layout, token))
    )
    flags = {
        "config.file": configuration,
        "storage.tsdb.path": layout.directory / "prometheus",
        "storage.tsdb.retention.time": "1d",
        "web.listen-address": f"{ADDRESS}:{PORT}",
    }
    return with_flags(program, flags=flags)


def _namespace(name: str) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def _scheduler_service() -> list[Json]:
    """The scheduler is a process here and no pod, so its address is entered by hand."""
    service = next(
        each
        for each in parts.services(SITE)
        if each["metadata"]["labels"][parts.COMPONENT] == "scheduler"
    )
    del service["spec"]["selector"]
    subset = {"addresses": [{"ip": HUB_ADDRESS}], "ports": service["spec"]["ports"]}
    metadata = service["metadata"]
    return [
        service,
        {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": [subset]},
    ]


def _configuration(layout: Layout, token: Path) -> Json:
    """Outside a pod, discovery has to be told where the API server is."""
    configuration = parts.scrape_configuration(SITE)
    for job in configuration["scrape_configs"]:
        for discovery in job["kubernetes_sd_configs"]:
            discovery["api_server"] = f"https://{API_ADDRESS}"
            discovery["tls_config"] = {"ca_file": str(layout.pki / "ca.crt")}
            discovery["authorization"] = {"credentials_file": str(token)}
    return configuration | {
        "global": {"scrape_interval": f"{SCRAPE_SECONDS}s", "evaluation_interval": "5s"},
        "rule_files": [str(parts.FILES / "alerts.yaml")],
    }


def record_url(layout: Layout, outside_port: int) -> None:
    _url_file(layout).write_text(f"http://127.0.0.1:{outside_port}")


def url_of(layout: Layout) -> str | None:
    """On the host's loopback. None if the sandbox has no Prometheus."""
    return _url_file(layout).read_text() if _url_file(layout).exists() else None


def _url_file(layout: Layout) -> Path:
    return layout.directory / "prometheus.url"


async def wait_until_scraping(layout: Layout) -> None:
    plan = layout.read_plan()
    expected = len(plan.nodes) + 1 if plan.with_kubexpu else 0
    query = f"{url_of(layout)}/api/v1/query"
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session:

        async def obstacle() -> str | None:
            try:
                async with session.get(query, params={"query": "up == 1"}) as response:
                    scraped = len((await response.json())["data"]["result"])
            except (aiohttp.ClientError, TimeoutError) as error:
                return f"Prometheus does not answer: {error}"
            if scraped < expected:
                return f"Prometheus scrapes {scraped} of its {expected} targets"
            return None

        try:
            await wait_until(obstacle, seconds=STARTUP_SECONDS)
        except KubexpuError as error:
            log = (layout.logs / "prometheus.log").read_text(errors="replace")
            raise KubexpuError("\n".join((str(error), *log.splitlines()[-5:]))) from None
