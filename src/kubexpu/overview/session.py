"""Opens a cluster for looking at."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kubexpu.kube.api import connect
from kubexpu.kube.credentials import SERVICE_ACCOUNT_DIR, uses_service_account
from kubexpu.kube.installation import DEFAULT_LEASE, find_lease
from kubexpu.model.metrics import AGENT_PORT
from kubexpu.overview.idle import WATCH_SECONDS
from kubexpu.overview.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Settings:
    kubeconfig: Path | None = None
    namespace: str | None = None
    lease: tuple[str, str] = DEFAULT_LEASE
    """Its namespace is also that of the agents' pods."""
    agent_port: int = AGENT_PORT
    idle_after_seconds: float = WATCH_SECONDS


@asynccontextmanager
async def surveying(settings: Settings, *, live: bool) -> AsyncIterator[Survey]:
    async with connect(settings.kubeconfig, from_afar=True) as api:
        survey = Survey(api, await find_lease(api, settings.lease), settings.agent_port)
        await survey.load(settings.namespace or _home_namespace(settings.kubeconfig))
        following = asyncio.create_task(survey.follow()) if live else None
        looker = asyncio.current_task()
        if following and looker:
            # Nobody may go on looking at a picture that has stopped moving.
            following.add_done_callback(lambda task: task.cancelled() or looker.cancel())
        try:
            yield survey
        finally:
            await survey.agents.stop()
            if following:
                following.cancel()
                with suppress(asyncio.CancelledError):
                    await following


def _home_namespace(kubeconfig: Path | None) -> str:
    """The one that kubectl would use."""
    with suppress(OSError):
        if uses_service_account(kubeconfig):
            return (SERVICE_ACCOUNT_DIR / "namespace").read_text().strip()
    from kubernetes_asyncio import config

    with suppress(config.ConfigException, KeyError, TypeError):
        _, current = config.list_kube_config_contexts(str(kubeconfig) if kubeconfig else None)
        if current:
            return str(current["context"]["namespace"])
    return "default"
