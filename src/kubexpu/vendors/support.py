"""What each vendor's folder tells the rest of kubexpu. docs/contributing/vendors.md has more."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kubexpu.model.chips import Vendor
from kubexpu.vendors.driver import Driver
from kubexpu.vendors.hostfiles import HostFiles


@dataclass(frozen=True)
class Opening:
    """`find_drivers` describes the fields."""

    host: HostFiles
    notes: Path | None = None
    cce_names: bool = False


@dataclass(frozen=True, kw_only=True)
class Support:
    name: str
    """As messages spell it."""
    open: Callable[[Opening], Driver | None]
    """None on a host without the driver or without chips. Only this loads a vendor's library."""
    library: Callable[[HostFiles], Path | None]
    """The management library, if it is installed. When it changes, the agent starts afresh."""
    version: Callable[[HostFiles], str | None] = lambda _: None
    """For a driver that can be replaced with no change to that file."""
    device_name: str
    """A pattern for the name, under /dev, of a node that stands for one chip."""
    pci_kind: tuple[str, str]
    """The vendor's id and the chips' base class, as sysfs spells them."""
    read_code: Callable[[str | int], str]
    """The one spelling of a fault code, or ValueError with what to write instead."""
    label_values: tuple[str, ...] = ("chip_name",)
    """What a profile's labels may name after a `$`."""


def support_for(vendor: Vendor) -> Support:
    support: Support = importlib.import_module(f"kubexpu.vendors.{vendor}.support").SUPPORT
    return support
