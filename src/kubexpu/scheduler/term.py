"""What the parts of the scheduler share for as long as this replica leads."""

import asyncio
from dataclasses import dataclass
from functools import partial

from kubexpu.kube.api import Api, Json
from kubexpu.kube.events import Events
from kubexpu.model.cluster import Pod
from kubexpu.placement.jobs.planner import Planner
from kubexpu.placement.jobs.roster import Roster
from kubexpu.scheduler.picture import Picture
from kubexpu.scheduler.writer import Writer


@dataclass(frozen=True)
class Term:
    api: Api
    events: Events
    picture: Picture
    planner: Planner
    writer: Writer
    tasks: asyncio.TaskGroup
    """They are cancelled when the lease is lost."""

    @property
    def roster(self) -> Roster:
        return self.planner.roster

    def tell(self, pod: Pod, reason: str, message: str, *, warning: bool = True) -> None:
        self.writer.later(partial(self.events.on_pod, pod, reason, message, warning=warning))

    def tell_object(self, subject: Json, reason: str, message: str) -> None:
        self.writer.later(partial(self.events.on_object, subject, reason, message))
