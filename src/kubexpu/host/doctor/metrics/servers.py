"""Finds the cluster's Prometheus servers, and asks them."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from kubexpu.errors import UsageError
from kubexpu.host.doctor.metrics.survey import (
    Item,
    Unseen,
    command_line,
    is_refusal,
    program_names,
    unseen,
)
from kubexpu.inputs import TooLarge, decode_json
from kubexpu.kube.api import Api, ApiError, Json, start_of

ASKED_AT_MOST = 8
ANSWER_SECONDS = 15
LARGEST_ANSWER_BYTES = 256 * 1024**2
"""A list of 50,000 targets. Any pod may call itself prometheus, and never stop."""

_Data = TypeVar("_Data")


class Target(Struct, frozen=True, rename="camel"):
    scrape_url: str
    health: str
    scrape_pool: str = ""
    last_error: str = ""
    labels: dict[str, str] = {}
    discovered_labels: dict[str, str] = {}

    @property
    def address(self) -> tuple[str, int]:
        try:
            url = URL(self.scrape_url)
            return url.host or "", url.port or 0
        except ValueError:
            return "", 0


class _Targets(Struct, rename="camel"):
    active_targets: list[Target]


class _Sample(Struct):
    metric: dict[str, str]
    value: tuple[float, float]


class _Vector(Struct):
    result: list[_Sample]


class _Reply(Struct, Generic[_Data]):
    data: _Data


def source_of(labels: dict[str, str]) -> tuple[str, str]:
    """What a target and its series have in common."""
    return labels.get("job", ""), labels.get("instance", "")


@dataclass(frozen=True)
class Server:
    name: str
    get: Callable[[str, dict[str, str]], Awaitable[object]]

    async def targets(self) -> list[Target]:
        return (await self._ask(_Reply[_Targets], "targets", state="active")).active_targets

    async def by_source(self, query: str) -> dict[tuple[str, str], float]:
        vector = await self._ask(_Reply[_Vector], "query", query=query)
        return {source_of(sample.metric): sample.value[1] for sample in vector.result}

    async def _ask(self, shape: type[_Reply[_Data]], what: str, **query: str) -> _Data:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await self.get(f"api/v1/{what}", query)
            return msgspec.convert(reply, shape, strict=False).data
        except TimeoutError:
            cause = f"nothing came in {ANSWER_SECONDS} s"
        except ApiError as error:
            if is_refusal(error):
                raise unseen(error) from error
            cause = str(error)
        except aiohttp.ClientResponseError as error:
            cause = f"HTTP {error.status}"
        except (aiohttp.ClientError, msgspec.MsgspecError) as error:
            cause = str(error)
        raise Unseen(f"{self.name} does not answer /api/v1/{what} as Prometheus: {cause[:200]}")


def at_url(text: str) -> Server:
    try:
        base = URL(text.strip() if "://" in text else f"http://{text.strip()}")
    except ValueError as error:
        raise UsageError(f"--prometheus is no URL: {error}") from error
    if base.scheme not in ("http", "https") or not base.host:
        raise UsageError("--prometheus takes a URL such as http://127.0.0.1:9090")
    # People paste the address of the page that they have open.
    base = base.with_path(re.sub(r"/(graph|query|targets)?/?$", "", base.path))

    async def get(path: str, query: dict[str, str]) -> object:
        async with (
            aiohttp.ClientSession(raise_for_status=True) as session,
            session.get(base / path, params=query) as response,
        ):
            return _decoded(await start_of(response, LARGEST_ANSWER_BYTES + 1))

    return Server(str(base.with_user(None)), get)


def prometheus_in(pod: Item) -> Json | None:
    containers: list[Json] = pod.spec["containers"]
    names = {"prometheus", "prometheus-server"}
    return next((each for each in containers if names & {*program_names(each)}), None)


def in_pods(api: Api, pods: Sequence[Item]) -> list[Server]:
    """One of each set of replicas, which all have the same targets. Shards do not."""
    distinct = {
        (pod.namespace, re.sub(r"-\w+$", "", pod.name)): pod for pod in pods[::-1] if pod.ready
    }
    # Exporters that run as sidecars are often named prometheus too, but their images are not.
    likeliest = sorted(
        distinct.values(),
        key=lambda pod: program_names(prometheus_in(pod) or {})[1] != "prometheus",
    )
    return [_in_pod(api, pod) for pod in likeliest[:ASKED_AT_MOST]]


def _in_pod(api: Api, pod: Item) -> Server:
    flags = dict(re.findall(r"--web\.([a-z-]+)[= ](\S+)", command_line(prometheus_in(pod) or {})))
    port = re.search(r":(\d+)$", flags.get("listen-address", ""))
    prefix = flags.get("route-prefix") or re.sub(r"^\w+://[^/]*", "", flags.get("external-url", ""))
    # Whoever wrote the pod chose this text, and it must not lead out of the pod's proxy.
    steps = [step for step in prefix.split("/") if re.fullmatch(r"\w[\w.-]*", step)]
    proxy = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}:{port[1] if port else 9090}/proxy"

    async def get(path: str, query: dict[str, str]) -> object:
        whole_path = "/".join((proxy, *steps, path))
        return _decoded(await api.read(whole_path, LARGEST_ANSWER_BYTES + 1, **query))

    return Server(str(pod), get)


def _decoded(answer: bytes) -> object:
    if len(answer) > LARGEST_ANSWER_BYTES:
        raise msgspec.DecodeError(str(TooLarge(LARGEST_ANSWER_BYTES)))
    return decode_json(answer, object)
