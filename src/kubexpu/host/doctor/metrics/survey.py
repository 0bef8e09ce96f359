"""Reads the objects that lie on a metric's way, each kind once."""

from collections.abc import Callable
from http import HTTPStatus

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.mirror import pages

MONITORING = "/apis/monitoring.coreos.com/v1"


class Unseen(KubexpuError):
    """Something could not be looked at, which says nothing of whether it works."""


def is_refusal(error: ApiError) -> bool:
    """By the API server itself. A proxied program can answer 403 too."""
    return error.status == HTTPStatus.FORBIDDEN and " is forbidden: " in str(error)


def unseen(error: ApiError) -> Unseen:
    return Unseen(f"missing permission: {error}" if is_refusal(error) else str(error))


class Item(Struct, frozen=True, kw_only=True):
    kind: str
    name: str
    namespace: str
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Json
    status: Json

    @classmethod
    def read(cls, item: Json) -> "Item":
        metadata = item["metadata"]
        return cls(
            kind=item["kind"],
            name=metadata["name"],
            namespace=metadata.get("namespace", ""),
            labels=metadata.get("labels", {}),
            annotations=metadata.get("annotations", {}),
            spec=item.get("spec", {}),
            status=item.get("status", {}),
        )

    @property
    def ready(self) -> bool:
        conditions = self.status.get("conditions") or ()
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    def kubectl(self, verb: str) -> str:
        where = f" -n {self.namespace}" if self.namespace else ""
        kind = "" if verb == "logs" else f" {self.kind.lower()}"
        return f"kubectl{where} {verb}{kind} {self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


class Survey:
    def __init__(self, api: Api, wanted: Callable[[Item], bool]) -> None:
        """Only the `wanted` pods are kept, as a cluster may have very many."""
        self.api = api
        self._wanted = wanted
        self._lists: dict[str, list[Item]] = {}

    async def nodes(self) -> list[Item]:
        return await self._list("/api/v1/nodes")

    async def namespaces(self) -> list[Item]:
        return await self._list("/api/v1/namespaces")

    async def pods(self) -> list[Item]:
        alive = "status.phase!=Succeeded,status.phase!=Failed"
        return await self._list("/api/v1/pods", self._wanted, fieldSelector=alive)

    async def services(self, namespace: str) -> list[Item]:
        return await self._list(f"/api/v1/namespaces/{namespace}/services")

    async def monitors(self) -> list[Item]:
        return [
            *await self._list(f"{MONITORING}/servicemonitors"),
            *await self._list(f"{MONITORING}/podmonitors"),
        ]

    async def prometheuses(self) -> list[Item]:
        """The Operator's objects, not the servers."""
        return await self._list(f"{MONITORING}/prometheuses")

    async def _list(
        self, path: str, keep: Callable[[Item], bool] = lambda _: True, **query: str
    ) -> list[Item]:
        if path not in self._lists:
            items: list[Item] = []
            try:
                async for page in pages(self.api, path, **query):
                    items += filter(keep, map(Item.read, page["items"]))
            except ApiError as error:
                if is_refusal(error):
                    raise unseen(error) from error
                if error.status != HTTPStatus.NOT_FOUND:  # Then the kind is not defined.
                    raise
            self._lists[path] = items
        return self._lists[path]


def command_line(container: Json) -> str:
    return " ".join((*container.get("command", ()), *container.get("args", ())))


def program_names(container: Json) -> tuple[str, str]:
    """Its own name, and its image's without registry and tag."""
    image = container.get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[0]
    return container["name"], image
