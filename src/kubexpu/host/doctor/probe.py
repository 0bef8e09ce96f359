"""Asks one driver: `python -m kubexpu.host.doctor.probe ROOT VENDOR SECONDS`.

The agent runs it too, to learn whether a new process would reach more chips.
"""

import logging
import os
import signal
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path

import msgspec

from kubexpu.host.doctor.answers import Answer, ChipAnswer
from kubexpu.model.chips import Chip, Vendor
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.faults import NO_ANSWER, Effect, Reading
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.patience import in_background
from kubexpu.vendors.profile_file import ProfileError
from kubexpu.vendors.support import Opening, support_for

_HEALTH_SECONDS = 3


def ask(host: HostFiles, vendor: Vendor) -> Answer:
    remarks = BufferingHandler(capacity=1000)
    logging.basicConfig(level=logging.WARNING, handlers=[remarks])
    try:
        driver = support_for(vendor).open(Opening(host))
    except ProfileError as error:
        return Answer(error=str(error), blames="profile")
    except (DriverError, OSError) as error:
        code = getattr(error, "code", None) or getattr(error.__cause__, "value", None)
        blames = "library" if isinstance(error.__cause__, OSError) else "driver"
        return Answer(error=str(error), code=code, blames=blames)
    return Answer(
        chips=_examine(driver) if driver else (),
        remarks=tuple(text for each in remarks.buffer if "left out" in (text := each.getMessage())),
    )


def _examine(driver: Driver) -> tuple[ChipAnswer, ...]:
    chips = driver.inventory.chips
    readings = [in_background(partial(driver.examine, chip)) for chip in chips]
    deadline = time.monotonic() + _HEALTH_SECONDS
    return tuple(map(partial(_describe, driver, deadline), chips, readings))


def _describe(driver: Driver, deadline: float, chip: Chip, asked: Future[Reading]) -> ChipAnswer:
    try:
        reading = asked.result(max(deadline - time.monotonic(), 0))
    except (DriverError, TimeoutError):
        reading = NO_ANSWER
    faults = [driver.fault_table.diagnose(each) for each in reading.symptoms if reading.answered]
    return ChipAnswer(
        index=chip.index,
        model=chip.model,
        uuid=chip.uuid,
        address=chip.address,
        silent=not reading.answered,
        faults=tuple(f"{f.code} ({f.meaning})" for f in faults if f.effect is Effect.OUTAGE),
        link_down=any(fault.effect is Effect.NETWORK for fault in faults),
    )


def main(root: str, vendor: str, seconds: str) -> None:
    signal.alarm(int(float(seconds)) + 5)  # In case the doctor is gone by then.
    answer = msgspec.json.encode(ask(HostFiles(Path(root)), Vendor(vendor)))
    with suppress(BrokenPipeError):  # Whoever asked has been killed.
        os.write(1, b"\0" + answer)
    os._exit(0)  # A library's own clean-up may wait for a hung chip.


if __name__ == "__main__":
    main(*sys.argv[1:])
