"""Volcano's Queue: a share of the cluster."""

from kubexpu.model.cluster import Named
from kubexpu.model.meters import Limit

OPEN = "Open"
ROOT_QUEUE = "root"
"""Volcano's name for the whole cluster, and the parent of every queue that names none."""


class Queue(Named, frozen=True, kw_only=True):
    uid: str = ""
    parent: str = ROOT_QUEUE
    weight: int = 1
    priority: int = 0
    capability: tuple[Limit, ...] = ()
    """Upper bounds. A resource that is left out has none."""
    guarantee: tuple[Limit, ...] = ()
    """Kept idle for it when it does not use them."""
    deserved: tuple[Limit, ...] = ()
    """In place of a share by weight."""
    reclaimable: bool = True
    strict: bool = False
    """No job may start before one that is ahead of it."""
    state: str = OPEN
