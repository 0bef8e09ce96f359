"""All that placement reads from a cluster, at one moment, and the file that holds it."""

import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Literal

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.inputs import TooLarge, decode_json, decode_text, read_at_most
from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.kube.installation import find_lease
from kubexpu.kube.keys import TERMS
from kubexpu.kube.lease import lease_path
from kubexpu.kube.mirror import pages
from kubexpu.kube.nodes import NODES
from kubexpu.kube.pods import PODS
from kubexpu.kube.redaction import outline_of, redact, redact_node, redact_pod
from kubexpu.kube.sources import SOURCES
from kubexpu.kube.versions import served_path

LARGEST_FILE_BYTES = 512 * 1024**2
"""Over five times what 5,000 nodes and 50,000 pods take."""

_LEASE = outline_of(("spec.renewTime", f"metadata.annotations.{TERMS}"))


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1]
    taken: float
    """In seconds since the epoch."""
    lease: Json | None
    """The scheduler's, which tells its settings and whether it is alive."""
    objects: dict[str, list[Json]]
    """By the path that lists them."""


class _Versioned(msgspec.Struct):
    version: int


async def take_snapshot(
    api: Api, lease: tuple[str, str], progress: Callable[[str], None]
) -> Snapshot:
    objects: dict[str, list[Json]] = {}

    async def fetch(path: str, cut: Callable[[Json], Json], optional: bool = False) -> None:
        try:
            listing = pages(api, await served_path(api, path))
            objects[path] = [cut(item) async for page in listing for item in page["items"]]
        except ApiError as error:
            if not (optional and error.status == HTTPStatus.NOT_FOUND):
                raise

    progress("Reading the cluster")
    for source in SOURCES:
        await fetch(source.path, partial(redact, outline=outline_of(source.kept)), source.optional)
    await fetch(NODES, redact_node)
    await fetch(PODS, redact_pod)
    try:
        stored = redact(await api.get(lease_path(*await find_lease(api, lease))), _LEASE)
    except ApiError as error:
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
            raise
        stored = None
    return Snapshot(version=1, taken=time.time(), lease=stored, objects=objects)


def save_snapshot(snapshot: Snapshot, path: Path) -> None:
    try:
        write_atomically(path, msgspec.json.encode(snapshot) + b"\n")
    except OSError as error:
        raise KubexpuError(f"cannot write {path}: {error.strerror}") from error


def load_snapshot(path: Path) -> Snapshot:
    try:
        text = decode_text(read_at_most(path, LARGEST_FILE_BYTES))
        if (version := decode_json(text, _Versioned).version) > 1:
            raise KubexpuError(f"{path} has format version {version}; use a newer kubexpu")
        return decode_json(text, Snapshot)
    except OSError as error:
        raise KubexpuError(f"cannot read {path}: {error.strerror}") from error
    except TooLarge as error:
        raise KubexpuError(f"{path} is larger than a snapshot may be, {error.limit}") from None
    except ValueError as error:
        raise KubexpuError(
            f"{path} is not a snapshot from `kubexpu explain --save`: {error}"
        ) from error
