"""Runs the doctor's host checks in a child process, and keeps their result on the Node."""

import asyncio
import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from kubexpu.agent.settings import Settings
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.checkups import CHECKUP, CHECKUP_REQUEST, LONGEST_REQUEST, Checkup, Examination
from kubexpu.kube.nodes import NODES, read_node
from kubexpu.vendors.handover import claim_driver
from kubexpu.vendors.patience import in_background
from kubexpu.waiting import at_most

LOOK_SECONDS = 60
"""Between looks at the files that the checks read."""
REPEAT_SECONDS = {True: 600, False: 3600}
"""By whether something is broken."""
PAUSE_SECONDS = 1
"""The least between two rounds, however many requests come."""
CHILD_SECONDS = 180

log = logging.getLogger(__name__)

Stamps = list[tuple[float, ...]]


class Checkups:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api = api
        self._path = f"{NODES}/{settings.node}"
        self._settings = settings
        self._request = ""
        self._published: str | None = None
        self._metadata: Json = {"name": settings.node}
        self._stirred = asyncio.Event()

    def observe(self, metadata: Json) -> None:
        self._metadata = metadata
        annotations = metadata.get("annotations", {})
        seen = annotations.get(CHECKUP_REQUEST, "")[:LONGEST_REQUEST], annotations.get(CHECKUP)
        if seen != (self._request, self._published):
            self._request, self._published = seen
            self._stirred.set()

    async def run(self, *, unasked: bool = True) -> NoReturn:
        while not (unasked or self._request):
            await self._stirred.wait()
            self._stirred.clear()
        while True:
            request, faults = self._request, self._faults()
            result = await self._examine()
            due = time.monotonic() + REPEAT_SECONDS[result.broken]
            checkup = msgspec.json.encode(Checkup(request=request, steps=result.steps)).decode()
            stamps = await _stamps(result.files)
            while self._request == request and time.monotonic() < due:
                self._stirred.clear()
                await self._publish(checkup)
                with suppress(TimeoutError):
                    await at_most(LOOK_SECONDS, self._stirred.wait())
                healed = result.broken and self._faults() != faults
                if healed or await _stamps(result.files) != stamps:
                    break
            await asyncio.sleep(PAUSE_SECONDS)

    def _faults(self) -> set[str]:
        return set(read_node({"metadata": self._metadata}).report.faults)

    async def _examine(self) -> Examination:
        """One without steps says that the checks could not run."""
        command = (
            sys.executable,
            "-P",
            "-m",
            "kubexpu.host.doctor.checkup",
            self._settings.host_root,
        )
        try:
            # The child loads the driver, so an upgrade and it must wait for each other.
            while not (claim := claim_driver(self._settings.state_dir)):
                await asyncio.sleep(PAUSE_SECONDS)
            with claim:
                child = await asyncio.create_subprocess_exec(
                    *command, stdout=asyncio.subprocess.PIPE, pass_fds=[claim.fileno()]
                )
            try:
                output, _ = await at_most(CHILD_SECONDS, child.communicate())
            finally:
                with suppress(ProcessLookupError):
                    child.kill()
            return msgspec.json.decode(output, type=Examination)
        except (OSError, ValueError) as error:
            log.warning("the host checks did not run: %r", error)
            return Examination(steps=[], broken=True, files=[])

    async def _publish(self, checkup: str) -> None:
        if checkup != self._published:
            try:
                await self._api.patch(self._path, {"metadata": {"annotations": {CHECKUP: checkup}}})
            except ApiError as error:
                log.warning("publishing the host checks: %s", error)
            await asyncio.sleep(PAUSE_SECONDS)  # Another writer must not draw us into a race.


async def _stamps(files: list[str]) -> Stamps:
    """Off the loop, since a host's mount may hang."""
    return await asyncio.wrap_future(in_background(lambda: list(map(_stamp, files))))


def _stamp(file: str) -> tuple[float, ...]:
    try:
        status = Path(file).stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mode, status.st_uid, status.st_gid, status.st_mtime
