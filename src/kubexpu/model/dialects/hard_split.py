"""The marks by which a pod says how it wants an Ascend chip split."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from msgspec.structs import replace

from kubexpu.model.chips import Vendor
from kubexpu.model.dialects.containers import Fields
from kubexpu.model.dialects.marks import marks, unknown_value
from kubexpu.model.dialects.problems import Problem
from kubexpu.model.regimes import SplitMode
from kubexpu.model.request import Request

T = TypeVar("T")

VNPU_MODE = "huawei.com/vnpu-mode"

_MODES = {
    "soft": SplitMode.SOFT,
    "hard": SplitMode.HARD,
    "hami-core": SplitMode.SOFT,
    "enpu": SplitMode.SOFT,
    "template": None,  # HAMi's default, which is served like a slice that names no mode.
}
_LEVEL_KEYS = ("huawei.com/vnpu-hard-aicpu-level", "vnpu-level")
_LEVELS = {"low": False, "high": True}
_MEDIA_KEYS = ("vnpu-dvpp",)
_MEDIA = {"yes": True, "no": False, "null": None}

TEMPLATE_KEYS = (*_LEVEL_KEYS, *_MEDIA_KEYS)
"""They choose among templates with as many cores."""


def with_split_marks(request: Request, metadata: Fields) -> Request:
    if not _heeds_marks(request):
        return request
    return replace(
        request,
        mode=None if request.partition else _meaning(metadata, (VNPU_MODE,), _MODES),
        more_cpus=bool(_meaning(metadata, _LEVEL_KEYS, _LEVELS)),
        media=_meaning(metadata, _MEDIA_KEYS, _MEDIA),
    )


def ignored_split_marks(metadata: Fields, requests: Iterable[Request]) -> Iterator[Problem]:
    """They are worth a warning, and no refusal: such a pod runs as if it had no such mark."""
    tables = (((VNPU_MODE,), _MODES), (_LEVEL_KEYS, _LEVELS), (_MEDIA_KEYS, _MEDIA))
    unknown = [
        unknown_value(keys, value, known)
        for names, known in tables
        for keys, value in marks(metadata, *names)
        if value not in known
    ]
    if unknown and any(map(_heeds_marks, requests)):
        yield from (replace(each, cause=f"{each.cause}, which is ignored") for each in unknown)


def _heeds_marks(request: Request) -> bool:
    return request.vendor is Vendor.ASCEND and bool(request.limited or request.partition)


def _meaning(metadata: Fields, names: tuple[str, ...], known: Mapping[str, T]) -> T | None:
    return next((known[value] for _, value in marks(metadata, *names) if value in known), None)
