"""Reads functions' types from a binary's debugging information, and compares them as the ABI does.

The native code declares the vendors' handles and structures under names of its own, so a compiler
would call every pair of declarations incompatible. What must agree is how they lie in memory.
"""

import math
from contextlib import contextmanager
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

_TRANSPARENT = {"typedef", "const_type", "volatile_type", "restrict_type", "atomic_type"}
_FLOAT_ENCODING = 4


class Scalar(NamedTuple):
    size: int
    floating: bool = False

    def __str__(self):
        return f"{'float' if self.floating else 'int'}{8 * self.size}"


_BYTE = Scalar(1)


class Binary:
    def __init__(self, file):
        elf = ELFFile(file)
        symbols = elf.get_section_by_name(".dynsym")
        self.addresses = {
            symbol.name: symbol["st_value"]
            for symbol in (symbols.iter_symbols() if symbols else ())
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF"
        }
        units = elf.get_dwarf_info().iter_CUs()
        self._entries = [entry for unit in units for entry in unit.get_top_DIE().iter_children()]
        self.by_address = {
            _value(entry, "low_pc"): entry for entry in self._entries if _tag(entry) == "subprogram"
        }

    def exports(self):
        """By address, so that an alias has its target's type. Assembly has no type."""
        pairs = ((name, self.by_address.get(address)) for name, address in self.addresses.items())
        return [(name, function) for name, function in pairs if function]

    def function_types(self, tag):
        """The variables or typedefs that are functions, or point to one."""
        found = []
        for entry in self._entries:
            target = _type_of(entry) if _tag(entry) == tag else None
            while _tag(target) == "pointer_type":
                target = _type_of(target)
            if _tag(target) == "subroutine_type":
                found.append((_value(entry, "name").decode(), target))
        return found


@contextmanager
def open_binary(path):
    with path.open("rb") as file:
        yield Binary(file)


def differences(ours, theirs):
    """How a function of ours differs from the vendor's."""
    our_parameters, their_parameters = _parameters(ours), _parameters(theirs)
    if len(our_parameters) != len(their_parameters):
        return [f"has {len(our_parameters)} parameters, not {len(their_parameters)}"]
    places = ["the result", *(f"parameter {n + 1}" for n in range(len(our_parameters)))]
    pairs = zip([ours, *our_parameters], [theirs, *their_parameters], strict=True)
    found = (_difference(_type_of(our), _type_of(their)) for our, their in pairs)
    return [f"{place} {what}" for place, what in zip(places, found, strict=True) if what]


def _difference(ours, theirs):
    if _tag(ours) == _tag(theirs) == "pointer_type":
        our_target, their_target = _type_of(ours), _type_of(theirs)
        if _is_opaque(our_target) or _is_opaque(their_target):
            return None
        if _size(our_target) == 1 and _tag(their_target) == "structure_type":
            return None  # A buffer of bytes, whose length C does not keep.
        if _tag(our_target) == _tag(their_target) == "subroutine_type":
            found = "; ".join(differences(our_target, their_target))
        else:
            # We may declare only the start of a structure that is the caller's to fill.
            found = _layout_difference(our_target, their_target, whole=not _is_input(ours))
        return found and f"points to what {found}"
    return _layout_difference(ours, theirs, whole=True)


def _layout_difference(ours, theirs, *, whole):
    if _tag(ours) == _tag(theirs) == "pointer_type":
        return _difference(ours, theirs)
    our_size, their_size = _size(ours), _size(theirs)
    wrong_size = f"takes {our_size} bytes, not {their_size}"
    if our_size > their_size or (our_size < their_size and _tag(ours) != "structure_type"):
        return wrong_size
    their_fields = set(_fields(theirs))
    for offset, scalar in _fields(ours):
        # Our bytes stand for fields that we do not read, and theirs for what they keep private.
        private = all((offset + n, _BYTE) in their_fields for n in range(scalar.size))
        if scalar != _BYTE and not private and (offset, scalar) not in their_fields:
            return f"has {scalar} at byte {offset}, where the vendor has none"
    return wrong_size if whole and our_size < their_size else None


def _fields(kind, offset=0):
    """Every scalar in a type, with its offset. A union has those of all its members."""
    if _tag(kind) in ("structure_type", "union_type"):
        for member in kind.iter_children():
            yield from _fields(_type_of(member), offset + _value(member, "data_member_location", 0))
    elif _tag(kind) == "array_type":
        element = _type_of(kind)
        for start in range(0, _size(kind), _size(element)):
            yield from _fields(element, offset + start)
    elif kind:
        yield offset, Scalar(_size(kind), _value(kind, "encoding") == _FLOAT_ENCODING)


def _size(kind):
    if _tag(kind) == "array_type":
        lengths = (_value(each, "upper_bound", -1) + 1 for each in kind.iter_children())
        return math.prod(lengths) * _size(_type_of(kind))
    return _value(kind, "byte_size", 0) if kind else 0


def _is_opaque(kind):
    return kind is None or _value(kind, "declaration", False)


def _is_input(pointer):
    return _tag(pointer.get_DIE_from_attribute("DW_AT_type")) == "const_type"


def _parameters(function):
    return [child for child in function.iter_children() if _tag(child) == "formal_parameter"]


def _type_of(entry):
    """None for void."""
    while "DW_AT_type" in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
        if _tag(entry) not in _TRANSPARENT:
            return entry
    return None


def _tag(entry):
    return entry and entry.tag.removeprefix("DW_TAG_")


def _value(entry, name, default=None):
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute.value if attribute else default
