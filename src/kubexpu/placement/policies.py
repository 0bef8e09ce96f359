"""A site's own say in where pods go."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.placement.columns import Floats
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.view import View

Policy = Callable[[Pod, NodeLoad], float]
"""Marks a node that the pod fits, from 0 to 100. They are added to the pod's own preferences."""


class SitePolicies:
    def __init__(
        self, policies: Mapping[str, Policy], on_failure: Callable[[Pod, str], None]
    ) -> None:
        self._policies = policies
        self._on_failure = on_failure

    def liking(self, pod: Pod, view: View) -> Floats:
        """A policy that fails on any node is left out for this pod, so that it favours none."""
        marks = np.zeros(len(view))
        for name, policy in self._policies.items():
            try:
                marks += [_finite(policy(pod, load)) for load in view]
            except (Exception, SystemExit) as error:
                self._on_failure(pod, f"The policy {name} was skipped: {error!r}")
        return marks


def _finite(mark: float) -> float:
    if not math.isfinite(mark):
        raise ValueError(f"it returned {mark}")
    return float(mark)
