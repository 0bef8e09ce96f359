"""The scheduler's settings as it publishes them on its Lease, for `kubexpu explain` to go by."""

from typing import Literal

import msgspec

from kubexpu.inputs import decode_json
from kubexpu.kube.api import Json
from kubexpu.kube.keys import TERMS
from kubexpu.placement.jobs.roster import Terms


class _Stored(msgspec.Struct):
    version: Literal[1]
    terms: Terms


def terms_annotation(terms: Terms) -> dict[str, str]:
    return {TERMS: msgspec.json.encode(_Stored(1, terms)).decode()}


def read_terms(lease: Json) -> Terms | None:
    try:
        return decode_json(lease["metadata"]["annotations"][TERMS], _Stored).terms
    except (KeyError, TypeError, ValueError):
        return None
