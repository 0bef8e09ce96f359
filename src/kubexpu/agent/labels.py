"""Sets node labels without ever overwriting an operator's."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from kubexpu.inputs import decode_json
from kubexpu.kube.keys import OWNED_LABELS


class _Owned(msgspec.Struct):
    version: Literal[1] = 1
    labels: dict[str, str] = {}


def plan_labels(
    wanted: Mapping[str, str], labels: Mapping[str, str], annotations: Mapping[str, str]
) -> tuple[dict[str, str | None], dict[str, str]]:
    """The label changes (None removes), and the annotation that records which labels are ours.

    A label is ours only while it has the value that we gave it.
    """
    try:
        written = decode_json(annotations.get(OWNED_LABELS, "{}"), _Owned).labels
    except msgspec.DecodeError:
        written = {}
    ours = {key for key, value in written.items() if labels.get(key) == value}
    owned = {key: value for key, value in wanted.items() if key in ours or key not in labels}
    changes = {
        key: owned.get(key) for key in ours | owned.keys() if labels.get(key) != owned.get(key)
    }
    record = msgspec.json.encode(_Owned(labels=owned), order="sorted").decode()
    return changes, {OWNED_LABELS: record}
