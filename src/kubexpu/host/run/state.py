"""The directory through which runs share a host's cards."""

import contextlib
import fcntl
import os
import secrets
import shutil
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.files import write_atomically
from kubexpu.host.run import lifetime
from kubexpu.inputs import read_state
from kubexpu.limiter import remove_slice
from kubexpu.model.chips import Chip, Inventory
from kubexpu.model.request import Request
from kubexpu.model.usage import Usage, total
from kubexpu.placement.chips import choose_chips
from kubexpu.placement.refusal import Refusal

T = TypeVar("T")

_IDENTITY_NAME = "kubexpu-state.json"
_BOOKING_PREFIX = "kubexpu-booking-"
_BOOKING_NAME = "booking.json"


class _Identity(Struct, kw_only=True):
    format: Literal[1]
    cards: str


class _Booking(Struct, kw_only=True):
    format: Literal[1]
    usage: dict[str, Usage]


class Grant(Struct, frozen=True):
    chips: tuple[Chip, ...]
    directory: Path
    """The run's own. It is removed some time after the run's last process ends."""


def slice_directory(booking: Path) -> Path:
    # Its name is the tenant's among its neighbours, so it must be as unique as the booking's.
    return booking / booking.name.replace(_BOOKING_PREFIX, "slice-")


def default_directory() -> Path:
    # Not /run, which is often mounted noexec: the limiter is loaded from here.
    if os.geteuid() == 0:
        return Path("/var/lib/kubexpu/run")
    base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    # Hosts may share a home directory, and Ascend's chip ids repeat from host to host.
    return Path(base, "kubexpu", "run", socket.gethostname())


class State:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.commons = self.directory / "commons"
        if ":" in str(self.directory):
            raise UsageError(
                f"the loader cannot use {self.directory}, which has a colon in it; "
                "choose another directory with --state"
            )
        try:
            (self.directory / "bookings").mkdir(parents=True, exist_ok=True)
            (self.directory / "lock").open("ab").close()
        except OSError as error:
            raise UsageError(
                f"cannot keep state in {directory}: {error.strerror}; "
                "name a directory that you can write with --state"
            ) from error

    def cards(self) -> str | None:
        """The name of the cards that this state is for, once it has been dedicated."""
        path = self.directory / _IDENTITY_NAME
        return _read(path, _Identity).cards if path.exists() else None

    def dedicate(self, cards: str, prepare: Callable[[], None] = lambda: None) -> str:
        """The first caller decides, and prepares while the others wait. Returns its choice."""
        with self._locked():
            if decided := self.cards():
                return decided
            prepare()
            identity = msgspec.json.encode(_Identity(format=1, cards=cards))
            write_atomically(self.directory / _IDENTITY_NAME, identity)
            return cards

    def book(self, request: Request, inventory: Inventory) -> Grant | Refusal:
        """The booking lasts as long as this process, or any that it starts."""
        with self._locked():
            files = filter(Path.exists, (each / _BOOKING_NAME for each in self._sweep()))
            booked = total(_read(file, _Booking).usage for file in files)
            chips = choose_chips(request, inventory, booked)
            if isinstance(chips, Refusal):
                return chips
            directory = self.directory / "bookings" / (_BOOKING_PREFIX + secrets.token_hex(8))
            directory.mkdir()
            lifetime.hold(directory)
            usage = {chip.id: Usage.of(request, chip) for chip in chips}
            booking = msgspec.json.encode(_Booking(format=1, usage=usage))
            write_atomically(directory / _BOOKING_NAME, booking)
            return Grant(chips, directory)

    def tidy(self) -> None:
        """Removes what ended runs have left, which otherwise waits for the next booking."""
        with self._locked():
            self._sweep()

    def _sweep(self) -> list[Path]:
        """Removes the directories of ended runs, and returns those of the others."""
        in_use = []
        for directory in list((self.directory / "bookings").glob(f"{_BOOKING_PREFIX}*")):
            if lifetime.is_in_use(directory):
                in_use.append(directory)
                continue
            # Another user's may not be ours to remove, and counts for nothing anyway.
            with contextlib.suppress(OSError):
                remove_slice(slice_directory(directory), self.commons)
            shutil.rmtree(directory, ignore_errors=True)
        return in_use

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with (self.directory / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _read(path: Path, shape: type[T]) -> T:
    try:
        return read_state(path, shape)
    except ValueError as error:
        raise KubexpuError(
            f"{path} is damaged, or from another release of kubexpu ({error}); "
            "let its runs end and remove the state directory"
        ) from error
