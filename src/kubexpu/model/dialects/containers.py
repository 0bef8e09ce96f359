"""A pod's containers and the amounts they name, taken from input of any shape."""

import posixpath
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from msgspec import Struct

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.partitions import NPU_CORE, partition_of
from kubexpu.model.dialects.problems import InvalidRequest, Keys, Problem, shortened
from kubexpu.model.dialects.table import SETTINGS, VENDOR_OF
from kubexpu.model.quantity import InvalidQuantity, parse_quantity
from kubexpu.model.request import Role

Fields = Mapping[str, Any]
Amounts = dict[str, int]

GROUPS = ("initContainers", "containers")
SIDES = ("limits", "requests")

_PART_OF_A_CARD = {
    Vendor.NVIDIA: "nvidia.com/gpu: 1 with nvidia.com/gpumem-percentage and nvidia.com/gpucores",
    Vendor.ASCEND: (
        "huawei.com/vnpu-number: 1 with huawei.com/vnpu-memory.1Gi and huawei.com/vnpu-cores"
    ),
}


def section(fields: object, *keys: str) -> Fields:
    """The mapping under the keys; empty where there is none."""
    for key in keys:
        fields = fields.get(key) if isinstance(fields, Mapping) else None
    return fields if isinstance(fields, Mapping) else {}


def vendor_of(name: object) -> Vendor | None:
    """None unless the name asks for cards or hard splits."""
    if not isinstance(name, str) or "/" not in name:
        return None
    if name in VENDOR_OF:
        return VENDOR_OF[name]
    partition = partition_of(name)
    return partition.vendor if partition else None


class PodContainer(Struct, frozen=True, kw_only=True):
    name: str
    role: Role
    fields: Fields
    keys: Keys

    @property
    def privileged(self) -> bool:
        return section(self.fields, "securityContext").get("privileged") is True

    def problem(self, cause: str, fix: str, *keys: str | int) -> Problem:
        return Problem(container=self.name, cause=cause, fix=fix, keys=(*self.keys, *keys))

    def resource_problem(self, resource: str, cause: str, fix: str) -> Problem:
        side = "limits" if resource in section(self.fields, "resources", "limits") else "requests"
        return self.problem(cause, fix, "resources", side, resource)

    def resource_names(self) -> list[str]:
        names = (name for side in SIDES for name in section(self.fields, "resources", side))
        return [name for name in dict.fromkeys(names) if isinstance(name, str)]

    def mount_paths(self) -> Iterator[tuple[str, Keys]]:
        """Every path at which kubelet would mount something, and the keys that say so."""
        written: list[tuple[object, Keys]] = []
        for group, key in (("volumeMounts", "mountPath"), ("volumeDevices", "devicePath")):
            if isinstance(entries := self.fields.get(group), list):
                written += [(section(each).get(key), (group, n)) for n, each in enumerate(entries)]
        written.append((self.fields.get("terminationMessagePath"), ("terminationMessagePath",)))
        for path, keys in written:
            if path:
                yield posixpath.normpath(f"/{str(path).lstrip('/')}"), keys

    def amounts(self) -> Amounts:
        """The amounts under card names, each checked as the API server would."""
        self._check_shape()
        amounts: Amounts = {}
        problems: list[Problem] = []
        for name in self.resource_names():
            if vendor := vendor_of(name):
                try:
                    amounts[name] = self._amount(name, vendor)
                except InvalidRequest as error:
                    problems += error.problems
        if problems:
            raise InvalidRequest(problems)
        return amounts

    def _check_shape(self) -> None:
        for keys in (("resources",), *(("resources", side) for side in SIDES)):
            value = section(self.fields, *keys[:-1]).get(keys[-1])
            if value is not None and not isinstance(value, Mapping):
                cause = f"{'.'.join(keys)} is not a mapping"
                fix = "write `name: value` lines under it, with no dashes"
                raise InvalidRequest([self.problem(cause, fix, *keys)])

    def _amount(self, name: str, vendor: Vendor) -> int:
        def refusal(cause: str, fix: str) -> InvalidRequest:
            return InvalidRequest([self.resource_problem(name, cause, fix)])

        def read(side: str) -> Fraction | None:
            values = section(self.fields, "resources", side)
            if name not in values:
                return None
            if values[name] is None:
                raise refusal(f"{name} has no value in {side}", "write a whole number")
            try:
                return parse_quantity(values[name])
            except InvalidQuantity as error:
                raise refusal(f"{name}: {error}", "write a whole number, with no unit") from None

        limit, request = read("limits"), read("requests")
        if limit is None:
            raise refusal(f"{name} is in requests but not in limits", "move it to limits")
        if request is not None and request != limit:
            raise refusal(
                f"{name} is {_plain(request)} in requests but {_plain(limit)} in limits",
                "make them equal, or keep only the limit",
            )
        if limit < 0:
            raise refusal(f"{name} is {_plain(limit)}, which is negative", "write 0 or more")
        if limit.denominator != 1:
            counts_cards = name not in SETTINGS and name != NPU_CORE
            raise refusal(
                f"{name} is {_plain(limit)}, which is not a whole number",
                f"for part of a card write {_PART_OF_A_CARD.get(vendor, 'a slice')}"
                if counts_cards
                else "write a whole number, with no unit",
            )
        return int(limit)


def _plain(amount: Fraction) -> str:
    return str(amount if amount.denominator == 1 else float(amount))


def containers_of(spec: Fields, problems: list[Problem]) -> Iterator[PodContainer]:
    """Init containers first, as they start. What is not a container goes to `problems`."""
    for group in GROUPS:
        entries = spec.get(group) or []
        if not isinstance(entries, list) or not all(isinstance(e, Mapping) for e in entries):
            problems.append(
                Problem(
                    cause=f"{group} is not a list of containers",
                    fix="start each container with `- name:`",
                    keys=("spec", group),
                )
            )
            continue
        for index, fields in enumerate(entries):
            role = Role.APP
            if group == "initContainers":
                role = Role.SIDECAR if fields.get("restartPolicy") == "Always" else Role.INIT
            name = fields.get("name")
            yield PodContainer(
                name=shortened(name) if isinstance(name, str) else f"{group}[{index}]",
                role=role,
                fields=fields,
                keys=("spec", group, index),
            )
