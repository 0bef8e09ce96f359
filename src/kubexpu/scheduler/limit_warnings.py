"""Warns, on the Queue or the ResourceQuota, about a resource name that limits nothing."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NoReturn

from kubexpu.kube.api import Json
from kubexpu.kube.gangs import VOLCANO_API
from kubexpu.model.queues import Queue
from kubexpu.model.quotas import Quota
from kubexpu.model.unknown_names import in_queue, in_quota
from kubexpu.placement.cluster import Cluster
from kubexpu.scheduler.term import Term

INTERVAL_SECONDS = 1
MOST_PER_OBJECT = 10


async def warn_of_unknown_names(term: Term) -> NoReturn:
    cluster, tell = term.roster.cluster, term.events.on_object
    seen, told = (0, 0), set[tuple[str, str]]()
    while True:
        if seen != (editions := (cluster.edition(Queue), cluster.edition(Quota))):
            due = {(subject["uid"], text): subject for subject, text in _warnings(cluster)}
            for (uid, text), subject in due.items():
                if (uid, text) not in told:
                    term.writer.later(partial(tell, subject, "UnknownResource", text))
            seen, told = editions, set(due)
        await asyncio.sleep(INTERVAL_SECONDS)


def _warnings(cluster: Cluster) -> Iterator[tuple[Json, str]]:
    advertised = {name for load in cluster.loads for name in load.node.allocatable}
    for queue in cluster.objects(Queue).values():
        subject = {"apiVersion": VOLCANO_API, "kind": "Queue"}
        for text in islice(in_queue(queue, advertised), MOST_PER_OBJECT):
            yield subject | {"name": queue.name, "uid": queue.uid}, text
    for quota in cluster.objects(Quota).values():
        subject = {"kind": "ResourceQuota", "namespace": quota.namespace}
        for text in islice(in_quota(quota, advertised), MOST_PER_OBJECT):
            yield subject | {"name": quota.name, "uid": quota.uid}, text
