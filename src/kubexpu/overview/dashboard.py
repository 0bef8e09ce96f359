"""Answers the page's requests from a live survey."""

import time

from msgspec.structs import replace

from kubexpu.overview.composer import Composer, draw_nodes
from kubexpu.overview.sheet import Sheet, Wish, cut_sheet
from kubexpu.overview.survey import Survey
from kubexpu.overview.view import Overview

REST_FACTOR = 10
"""A view of all nodes serves for this many times as long as it took to make."""
HISTORY_SECONDS = 0.5
"""How long a request waits for the readings of nodes that have just come into sight."""


class Dashboard:
    def __init__(
        self, survey: Survey, composer: Composer, namespace: str | None, simulated: bool = False
    ) -> None:
        self._survey, self._composer = survey, composer
        self._namespace, self._simulated = namespace, simulated
        self._views: dict[str | None, tuple[float, Overview]] = {}

    async def sheet(self, wish: Wish) -> Sheet:
        """The nodes in sight are always drawn afresh."""
        names = {node.name for node in self._cut(wish).view.nodes}
        self._survey.agents.look_at(names)
        await self._survey.agents.read(names, HISTORY_SECONDS)
        sheet = self._cut(wish)
        if not (names := {node.name for node in sheet.view.nodes}):
            return sheet
        nodes, _ = draw_nodes(self._survey.facts(), self._of(wish), names)
        return replace(sheet, view=replace(sheet.view, nodes=tuple(nodes)))

    def _of(self, wish: Wish) -> str | None:
        return self._namespace or wish.namespace or None

    def _cut(self, wish: Wish) -> Sheet:
        now, namespace, facts = time.monotonic(), self._of(wish), self._survey.facts()
        self._views = {key: each for key, each in self._views.items() if each[0] > now}
        if namespace not in self._views:
            view = self._composer.compose(facts, namespace)
            self._views[namespace] = now + REST_FACTOR * (time.monotonic() - now), view
        pods = (each.pod for each in facts.pods.values())
        choices = (
            {self._namespace} if self._namespace else {p.namespace for p in pods if p.requests}
        )
        return cut_sheet(self._views[namespace][1], wish, sorted(choices), self._simulated)
