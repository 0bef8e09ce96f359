"""MIG layouts by name: the well-known ones, and an operator's in nvidia-mig-parted's format."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from kubexpu.errors import KubexpuError
from kubexpu.kube.documents import Document, read_documents
from kubexpu.kube.strict_yaml import ManifestError

_OF_ONE_PROFILE = re.compile(r"all-(\dg\.\d{1,4}gb)(?:\.([a-z.]+)|(-me))?", re.ASCII)
_PciId = Annotated[str, Meta(pattern=r"^0[xX][0-9A-Fa-f]{8}$")] | int


class LayoutError(KubexpuError):
    """Trying again does not help."""


class Wish(Struct, frozen=True, kw_only=True):
    """What a layout wants of one GPU."""

    enabled: bool = True
    counts: dict[str, int] = {}
    """By profile."""
    full_of: str | None = None
    """As many of this profile as the GPU can have."""
    balanced: bool = False


class _Entry(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    devices: Literal["all"] | list[Annotated[int, Meta(ge=0)]]
    mig_enabled: bool
    mig_devices: dict[str, Annotated[int, Meta(ge=0)]] | None = None
    device_filter: _PciId | list[_PciId] | None = None

    def __post_init__(self) -> None:
        if self.mig_devices and not self.mig_enabled:
            raise ValueError("it has mig-devices, and mig-enabled is false")

    def covers(self, index: int, pci_id: int | None) -> bool:
        given = self.device_filter or []
        listed = given if isinstance(given, list) else [given]
        models = {int(each, 16) if isinstance(each, str) else each for each in listed}
        return (self.devices == "all" or index in self.devices) and (not models or pci_id in models)


class _File(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    version: Literal["v1"]
    mig_configs: dict[str | int, object]


class Layouts:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        """Raises LayoutError if a file is wrong, for it might have held any name."""
        self._own: dict[str, list[_Entry]] = {}
        for key, content in sorted(files.items()):
            for document in read_documents(io.BytesIO(content)):
                if isinstance(document, ManifestError):
                    line = f", line {document.line}" if document.line else ""
                    raise LayoutError(f"{key}{line}: {document}")
                self._add(key, document)

    def wishes(self, name: str, pci_ids: Mapping[int, int | None]) -> dict[int, Wish]:
        """By GPU index. A GPU that the layout does not cover is left out, and so left alone."""
        if name not in self._own:
            return dict.fromkeys(pci_ids, _well_known(name, sorted(self._own)))
        wishes = {
            index: Wish(enabled=entry.mig_enabled, counts=entry.mig_devices or {})
            for entry in self._own[name]
            for index, pci_id in pci_ids.items()
            if entry.covers(index, pci_id)
        }
        if not wishes:
            raise LayoutError("its `devices` and `device-filter` match none of this node's GPUs")
        return wishes

    def _add(self, key: str, document: Document) -> None:
        try:
            layouts = msgspec.convert(document.value, _File).mig_configs
        except msgspec.ValidationError as error:
            raise LayoutError(f"{key}, line {document.line_of(())}: {error}") from None
        for name, entries in layouts.items():
            place = f"{key}, line {document.line_of(('mig-configs', str(name)))}: the layout {name}"
            if str(name) in self._own:
                raise LayoutError(f"{place} is given twice")
            try:
                self._own[str(name)] = msgspec.convert(entries, list[_Entry])
            except msgspec.ValidationError as error:
                raise LayoutError(f"{place}: {error}") from None


def _well_known(name: str, others: Sequence[str]) -> Wish:
    plain = {
        "all-disabled": Wish(enabled=False),
        "all-enabled": Wish(),
        "all-balanced": Wish(balanced=True),
    }
    if name in plain:
        return plain[name]
    if found := _OF_ONE_PROFILE.fullmatch(name):
        # A label's value cannot hold a plus.
        size, extra, without = found.groups("")
        return Wish(full_of=f"{size}{extra and '+'}{extra}{without}")
    known = ", ".join((*plain, "all-PROFILE (such as all-1g.10gb)", *others[:10]))
    raise LayoutError(f"there is no such layout; write one of {known}")
