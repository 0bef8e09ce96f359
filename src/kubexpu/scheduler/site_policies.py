"""Finds the scoring functions that a site has installed."""

import logging
from importlib.metadata import entry_points
from typing import NoReturn

from kubexpu.placement.policies import Policy

GROUP = "kubexpu.policies"

log = logging.getLogger(__name__)


def installed_policies() -> dict[str, Policy]:
    policies: dict[str, Policy] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            policies[entry.name] = entry.load()
            log.info("scoring with the policy %s", entry.name)
        except (Exception, SystemExit) as error:
            log.exception("the policy %s cannot be loaded", entry.name)
            policies[entry.name] = _failing(error)
    return policies


def _failing(error: BaseException) -> Policy:
    """So that pods are told, as they are of a policy that fails later."""

    def fail(*_: object) -> NoReturn:
        raise ImportError(f"it could not be loaded: {error!r}")

    return fail
