"""Fills the ConfigMap that the webhook has made each member's containers wait for."""

from collections.abc import Mapping, Sequence
from functools import partial
from http import HTTPStatus

from kubexpu.kube.api import ApiError
from kubexpu.kube.keys import VARIABLES
from kubexpu.kube.rank_tables import config_maps_path
from kubexpu.model.cluster import Pod
from kubexpu.model.frameworks import Variables
from kubexpu.scheduler.nudges import for_each, nudge
from kubexpu.scheduler.term import Term


class VariableMaps:
    def __init__(self, term: Term) -> None:
        self._term = term
        self._written: dict[str, dict[str, Variables]] = {}
        """By gang, then by pod uid."""

    def forget(self, key: str) -> None:
        """The ConfigMaps go with the pods that own them."""
        self._written.pop(key, None)

    async def set(self, key: str, pods: Sequence[Pod], wanted: Mapping[str, Variables]) -> None:
        earlier = self._written.get(key, {})
        written = {uid: each for uid, each in earlier.items() if wanted.get(uid) == each}
        self._written[key] = written

        async def write(pod: Pod) -> None:
            if pod.launch and pod.launch.variables:
                await self._write(pod, pod.launch.variables, wanted[pod.uid])
            written[pod.uid] = wanted[pod.uid]

        await for_each([pod for pod in pods if pod.uid in wanted and pod.uid not in written], write)

    async def _write(self, pod: Pod, name: str, variables: Variables) -> None:
        api, politely = self._term.api, self._term.writer.politely
        path = config_maps_path(pod.namespace)
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
        metadata = {"name": name, "labels": {VARIABLES: "1"}, "ownerReferences": [owner]}
        try:
            await politely(partial(api.create, path, {"metadata": metadata, "data": variables}))
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            stored = await politely(partial(api.get, f"{path}/{name}"))
            if owner not in stored["metadata"].get("ownerReferences", ()):
                message = f"the ConfigMap {name} is not the pod {pod.name}'s; create the pod again"
                raise ApiError(message, HTTPStatus.CONFLICT) from None
            if stored.get("data") == variables:
                return
            patch = {"metadata": {"uid": stored["metadata"]["uid"]}, "data": variables}
            await politely(partial(api.merge, f"{path}/{name}", patch))
        await nudge(self._term, pod)
