"""Applies the operator's profiles to a running node, and keeps the last good ones."""

import copy
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kubexpu.agent.settings import Settings
from kubexpu.files import write_atomically
from kubexpu.model.chips import Inventory, Vendor
from kubexpu.vendors.driver import Driver, DriverError
from kubexpu.vendors.profile_file import ProfileFile

KEYS = {vendor: f"{vendor}.toml" for vendor in Vendor}
APPLIED = "ProfileApplied"

log = logging.getLogger(__name__)


class LastGood:
    """Copies of the ConfigMap's keys as they were last applied."""

    def __init__(self, settings: Settings) -> None:
        self._directory = settings.state_dir / "profiles"
        self.contents: dict[Vendor, bytes | None] = dict.fromkeys(Vendor)

    def restore(self, drivers: Iterable[Driver]) -> None:
        for driver in drivers:
            vendor = driver.inventory.vendor
            path = self._directory / KEYS[vendor]
            try:
                content = path.read_bytes()
                driver.use_profile(ProfileFile(str(path), content))
            except FileNotFoundError:
                pass
            except (DriverError, OSError) as error:
                log.error("going on without the last good profile: %s", error)
            else:
                self.contents[vendor] = content

    def store(self, vendor: Vendor, content: bytes | None) -> None:
        path = self._directory / KEYS[vendor]
        if content is None:
            path.unlink(missing_ok=True)
        else:
            self._directory.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
        self.contents[vendor] = content


@dataclass(frozen=True)
class Notice:
    reason: str
    message: str
    passes: bool = False
    """Trying again can help, with no change to the ConfigMap."""


class ProfileKeeper:
    def __init__(
        self,
        settings: Settings,
        drivers: Iterable[Driver],
        last_good: LastGood,
        in_use: Callable[[Vendor], bool],
    ) -> None:
        self._name = "/".join(settings.profiles)
        self._drivers = list(drivers)
        self._last_good = last_good
        self._in_use = in_use

    def apply(self, files: dict[str, bytes]) -> list[Notice]:
        """Brings each driver up to date with its key, or says why not."""
        if not self._drivers:
            return []
        notices = [
            Notice(
                "BadProfile",
                f"The key {key} of the ConfigMap {self._name} is ignored; "
                f"write {' or '.join(KEYS.values())}.",
            )
            for key in sorted(files.keys() - KEYS.values())[:3]
        ]
        for driver in self._drivers:
            vendor = driver.inventory.vendor
            if (content := files.get(KEYS[vendor])) != self._last_good.contents[vendor]:
                notices.append(self._apply(driver, content))
        return notices

    def _apply(self, driver: Driver, content: bytes | None) -> Notice:
        before = driver.inventory
        name = f"The key {KEYS[before.vendor]} of the ConfigMap {self._name}"
        try:
            file = None if content is None else ProfileFile(name, content)
            (trial := copy.copy(driver)).use_profile(file)
            # Kubelet and the ledger know chips by these names, and would give them out again.
            if _names(trial.inventory) != _names(before) and self._in_use(before.vendor):
                message = (
                    f"{name} renames this node's chips, from {before.resource} to "
                    f"{trial.inventory.resource}. It applies once no pod here uses them."
                )
                return Notice("ProfileWaiting", message, passes=True)
            self._last_good.store(before.vendor, content)
            driver.use_profile(file)
        except DriverError as error:
            stop = "" if str(error).endswith("?") else "."
            return Notice("BadProfile", f"{error}{stop} The last good one stays.")
        except OSError as error:
            message = f"{name} applies once the node can keep a copy of it: {error.strerror}."
            return Notice("ProfileWaiting", message, passes=True)
        state = "is in force" if content else "is gone"
        return Notice(
            APPLIED, f"{name} {state}; the server's profile is {driver.inventory.server}."
        )


def _names(inventory: Inventory) -> tuple[str, ...]:
    return inventory.resource, *(chip.id for chip in inventory.chips)
