"""Small writes that are made for each member of a gang, which may have thousands."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from kubexpu.kube.api import ApiError
from kubexpu.kube.keys import NUDGE
from kubexpu.kube.pods import pod_path
from kubexpu.model.cluster import Pod
from kubexpu.scheduler.term import Term

CONCURRENT_WRITES = 16


async def for_each(pods: Sequence[Pod], write: Callable[[Pod], Awaitable[None]]) -> None:
    """One pod's error stops no other's write, and is raised at the end."""
    errors: list[ApiError] = []
    remaining = iter(pods)

    async def work() -> None:
        for pod in remaining:
            try:
                await write(pod)
            except ApiError as error:
                errors.append(error)

    await asyncio.gather(*(work() for _ in pods[:CONCURRENT_WRITES]))
    if errors:
        raise errors[0]


async def nudge(term: Term, pod: Pod) -> None:
    """Kubelet looks at a pod's ConfigMaps when the pod changes, and else only once a minute."""
    patch = {"metadata": {"uid": pod.uid, "annotations": {NUDGE: secrets.token_hex(4)}}}
    try:
        await term.writer.politely(partial(term.api.patch, pod_path(pod), patch))
    except ApiError as error:
        if error.transient:
            raise
