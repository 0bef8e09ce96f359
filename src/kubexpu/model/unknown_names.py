"""Finds the names in a Queue or a ResourceQuota that limit nothing."""

from collections.abc import Container, Iterator

from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.dialects.spelling import meant_name
from kubexpu.model.queues import Queue
from kubexpu.model.quotas import Quota, resource_in

_BUILT_IN = ("cpu", "memory", "ephemeral-storage", "pods")


def in_queue(queue: Queue, advertised: Container[str]) -> Iterator[str]:
    limits = (*queue.capability, *queue.guarantee, *queue.deserved)
    for name in dict.fromkeys(limit.name for limit in limits):
        if name in _BUILT_IN or vendor_of(name) or name in advertised:
            continue
        plain = resource_in(name).casefold()
        yield _warning(name, plain if plain in _BUILT_IN else _card_name(name))


def in_quota(quota: Quota, advertised: Container[str]) -> Iterator[str]:
    """Kubernetes has checked the keys without a slash. Others may count objects or storage."""
    for key in quota.other_keys:
        resource = resource_in(key)
        if "/" not in key or resource in advertised:
            continue
        if meant := _card_name(key):
            yield _warning(key, f"{'limits' if key.startswith('limit') else 'requests'}.{meant}")
        elif resource != key:
            yield _warning(key, None)


def _card_name(name: str) -> str | None:
    """The name may have a prefix, and either part may be misspelt."""
    for candidate in (name, name.partition(".")[2]):
        if meant := candidate if vendor_of(candidate) else meant_name(candidate):
            return meant
    return None


def _warning(name: str, meant: str | None) -> str:
    advice = f"write {meant}" if meant else "check its spelling"
    return f"{name} counts no pod, because no node offers such a resource; {advice}"
