"""Puts objects on the API server, reads them back as the scheduler does, and clears them away."""

import asyncio
import ssl
from contextlib import contextmanager

import aiohttp
import yaml

from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.kube.sources import SOURCES

CONCURRENT_CALLS = 8
PLURALS = {"CSIStorageCapacity": "csistoragecapacities"}
MERGE = {"Content-Type": "application/merge-patch+json"}


def collection(item):
    kind, version = item["kind"], item["apiVersion"]
    plural = PLURALS.get(kind, kind.lower() + ("es" if kind.endswith("s") else "s"))
    namespace = item["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}"


def path(item):
    return f"{collection(item)}/{item['metadata']['name']}"


class Stage:
    def __init__(self, api):
        self._api = api
        self._items = []
        self._uids = {}

    def add(self, *items):
        """With their statuses. An object with finalizers is left as being deleted."""
        self._items += items
        first = [item for item in items if item["kind"] in ("Namespace", "RuntimeClass")]
        last = [item for item in items if "ownerReferences" in item["metadata"]]
        rest = [item for item in items if not any(item is each for each in (*first, *last))]
        for batch in (first, rest, last):
            self._each(self._create, batch)

    def get(self, item):
        return self._api.call("GET", path(item))

    def remove(self, item):
        self._api.call("DELETE", path(item), gracePeriodSeconds=0)

    def pods(self, prefix=""):
        pods = self._api.call("GET", "/api/v1/pods")["items"]
        uids = set(self._uids.values())
        own = (pod for pod in pods if pod["metadata"]["uid"] in uids)
        return [pod for pod in own if pod["metadata"]["name"].startswith(prefix)]

    def read(self):
        """Nodes, pods and the other objects, through the product's own readers."""
        nodes = map(read_node, self._api.call("GET", "/api/v1/nodes")["items"])
        others = [
            source.read(item)
            for source in SOURCES
            if source.path.startswith(("/api/", "/apis/storage.k8s.io/"))
            for item in self._api.call("GET", source.path)["items"]
        ]
        return list(nodes), list(map(read_pod, self.pods())), others

    def clear(self):
        async def let_go(call, item):
            await call("PATCH", path(item), {"metadata": {"finalizers": None}})

        async def empty(call, where):
            await call("DELETE", where, {"gracePeriodSeconds": 0})

        self._each(let_go, [item for item in self._items if "finalizers" in item["metadata"]])
        self._each(empty, {collection(item) for item in self._items if item["kind"] != "Namespace"})

    async def _create(self, call, item):
        for owner in item["metadata"].get("ownerReferences", ()):
            owner["uid"] = self._uids["Pod", owner["name"]]
        created = await call("POST", collection(item), item)
        self._uids[item["kind"], item["metadata"]["name"]] = created["metadata"]["uid"]
        if "status" in item and item["kind"] != "Node":
            await call("PATCH", f"{path(item)}/status", {"status": item["status"]})
        if "finalizers" in item["metadata"]:
            await call("DELETE", path(item), {})

    def _each(self, step, items):
        pki = self._api.layout.pki
        tls = ssl.create_default_context(cafile=pki / "ca.crt")
        tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")
        cluster = yaml.safe_load(self._api.layout.kubeconfig.read_text())["clusters"][0]["cluster"]

        async def run():
            connector = aiohttp.TCPConnector(ssl=tls, limit=CONCURRENT_CALLS)
            async with aiohttp.ClientSession(cluster["server"], connector=connector) as session:

                async def call(method, where, body):
                    headers = MERGE if method == "PATCH" else None
                    async with session.request(method, where, json=body, headers=headers) as reply:
                        assert reply.ok, await reply.text()
                        return await reply.json()

                await asyncio.gather(*(step(call, item) for item in items))

        asyncio.run(run())


@contextmanager
def staged(api, *items):
    stage = Stage(api)
    try:
        stage.add(*items)
        yield stage
    finally:
        stage.clear()
