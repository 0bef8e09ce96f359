"""Measures one chip every few seconds, in a thread, so that a call that hangs stops nothing."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NoReturn

from kubexpu.agent.cards import NodeCards
from kubexpu.agent.health.processes import Census
from kubexpu.agent.health.watch import RESETTING
from kubexpu.agent.metrics.accounts import Accounts, Sample
from kubexpu.agent.metrics.splits import SplitReader, Splits
from kubexpu.agent.metrics.tallies import read_tally
from kubexpu.agent.metrics.tenants import Tenant, Tenants
from kubexpu.limiter import USAGE_NAME
from kubexpu.model.chips import Chip
from kubexpu.model.readings import SAMPLE_SECONDS
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.patience import Errands
from kubexpu.vendors.sensors import Nameplate

FRESH_SAMPLES = 3

log = logging.getLogger(__name__)


class ChipSampler:
    def __init__(
        self, chip: Chip, cards: NodeCards, tenants: Tenants, census: Census, claims: Path
    ) -> None:
        self.accounts = Accounts()
        self.nameplate: Nameplate | None = None
        self.last: Sample | None = None
        self._chip = chip
        self._cards = cards
        self._driver = cards.driver_of(chip.id)
        self._tenants = tenants
        self._census = census
        self._claims = claims
        self._splits = SplitReader(chip)
        self._problem: str | None = "it has not been read yet"

    def problem(self, now: float) -> str | None:
        """Why the last sample cannot be served."""
        if (
            self.last
            and not self._problem
            and now - self.last.time > FRESH_SAMPLES * SAMPLE_SECONDS
        ):
            return f"the driver has not answered for {now - self.last.time:.0f} s"
        return self._problem

    async def run(self) -> NoReturn:
        if self._chip.uuid not in self._census.latest:
            await asyncio.wait([self._census.next(self._chip)], timeout=1)
        with closing(Errands()) as errands:
            while True:
                began = time.monotonic()
                await self._sample(errands)
                await asyncio.sleep(began + SAMPLE_SECONDS - time.monotonic())

    async def _sample(self, errands: Errands) -> None:
        tenants, outage = self._tenants.on(self._chip), self._cards.outages.get(self._chip.id)
        try:
            if outage == RESETTING:
                raise DriverError("the chip is being reset")
            answer = errands.run(partial(self._take, tenants))
            while not (await asyncio.wait([answer], timeout=SAMPLE_SECONDS))[0]:
                self.accounts.miss(time.monotonic())
            self.accounts.enter(sample := answer.result())
        except Exception as error:  # Not even a fault of our own may stop the agent.
            if not isinstance(error, DriverError) and str(error) != self._problem:
                log.exception("measuring %s", self._chip.id)
            self._problem = str(error) or repr(error)
            self.accounts.miss(time.monotonic())
        else:
            self.last, self._problem = sample, None

    def _take(self, tenants: Sequence[Tenant]) -> Sample:
        now, sensors = time.monotonic(), self._driver.sensors
        tallies = {
            each.reference: read_tally(
                f"{self._claims}/{each.reference}/{USAGE_NAME}", each.position
            )
            for each in tenants
            if each.is_limited
        }
        self.nameplate = self.nameplate or sensors.nameplate(self._chip)
        return Sample(
            time=now,
            measurement=sensors.measure(self._chip),
            tenants=tenants,
            tallies=tallies,
            processes=self._census.latest.get(self._chip.uuid),
            splits=self._read_splits(tenants),
        )

    def _read_splits(self, tenants: Sequence[Tenant]) -> Splits | None:
        """A chip in hard mode that has no vNPU may be held whole."""
        is_cut = any(each.split for each in tenants)
        if not is_cut and (tenants or not self._cards.is_split(self._chip)):
            return None
        try:
            return self._splits.read(self._driver.partitioner, tenants)
        except DriverError as error:
            log.debug("reading the partitions of %s: %s", self._chip.id, error)
            return Splits(0, {})
