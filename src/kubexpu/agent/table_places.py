"""Where a pod wants its rank table, and how to write into a directory that a tenant has chosen."""

import os
import posixpath
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from kubexpu.kube.api import Json
from kubexpu.kube.launch import RINGS_CONFIG, config_map_of, is_operated
from kubexpu.model.cluster import Pod
from kubexpu.model.dialects.containers import GROUPS
from kubexpu.model.rank_table import TABLE_DIRECTORY, TABLE_FILE, table_requests

TABLE_VOLUME = "ranktable"
"""The name by which Ascend Operator knows it."""
WITH_CONTENT = ("configMap", "secret", "projected", "downwardAPI", "image")
MOST_MEMBERS_IN_A_CONFIG_MAP = 400
"""With 16 chips each, and IPv6 addresses."""


@dataclass(frozen=True)
class OwnDirectory:
    path: str
    on_host: bool
    """If not, the path starts at kubelet's directory."""


@dataclass(frozen=True)
class TablePlaces:
    mounts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each container with chips, the paths at which it gets a directory of ours."""
    directories: frozenset[OwnDirectory] = frozenset()


def read_places(item: Json, pod: Pod) -> TablePlaces | None:
    """None for a pod that gets no table."""
    with_chips = {request.container for request in table_requests(pod)}
    if not (pod.rank and with_chips):
        return None
    spec, operated = item["spec"], is_operated(item["metadata"])
    volumes = {volume["name"]: volume for volume in spec.get("volumes", ())}
    overflows = pod.rank.of > MOST_MEMBERS_IN_A_CONFIG_MAP
    ours, directories = {}, set()
    for container in (each for group in GROUPS for each in spec.get(group, ())):
        mounts = {_normal(each["mountPath"]): each for each in container.get("volumeMounts", ())}
        paths = [TABLE_DIRECTORY] if _is_free(mounts) else []
        for path, mount in () if operated else _for_the_table(mounts, volumes):
            volume = volumes[mount["name"]]
            if directory := _writable(pod, volume, mount):
                directories.add(directory)
            elif volume.keys().isdisjoint(WITH_CONTENT) or (overflows and _is_rings(volume)):
                paths.append(path)
        if container["name"] in with_chips:
            ours[container["name"]] = tuple(paths)
    return TablePlaces(ours, frozenset(directories))


def write_below(base: Path, path: str, table: bytes) -> None:
    """Follows no link below `base`, since a tenant may have put one anywhere on the way."""
    directory = os.open(base, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in PurePosixPath(path.lstrip("/")).parts:
            if name == ".." or "\0" in name:
                raise OSError("the path has .. or a null character in it")
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=directory)
            os.close(directory)
            directory = inner
        _replace_in(directory, table)
    finally:
        os.close(directory)


def _replace_in(directory: int, table: bytes) -> None:
    draft = f".{secrets.token_hex(8)}.tmp"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=directory)
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o644)
            file.write(table)
        os.replace(draft, TABLE_FILE, src_dir_fd=directory, dst_dir_fd=directory)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=directory)


def _is_free(mounts: dict[str, Json]) -> bool:
    """Whether the usual path can take a mount that hides none of the pod's own."""
    usual = PurePosixPath(TABLE_DIRECTORY)
    return not any(
        PurePosixPath(path).is_relative_to(usual)
        or (usual.is_relative_to(path) and mount.get("readOnly"))
        for path, mount in mounts.items()
    )


def _for_the_table(mounts: dict[str, Json], volumes: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    for path, mount in mounts.items():
        volume = volumes.get(mount["name"])
        if volume is None or path.endswith(".json"):
            continue
        if path == TABLE_DIRECTORY or mount["name"] == TABLE_VOLUME or _is_rings(volume):
            yield path, mount


def _writable(pod: Pod, volume: Json, mount: Json) -> OwnDirectory | None:
    """We write only where the pod itself was let in to write."""
    if mount.get("readOnly") or mount.get("subPathExpr"):
        return None
    below = mount.get("subPath", "")
    if "hostPath" in volume:
        return OwnDirectory(f"{volume['hostPath']['path']}/{below}", on_host=True)
    if "emptyDir" in volume:
        path = f"pods/{pod.uid}/volumes/kubernetes.io~empty-dir/{volume['name']}/{below}"
        return OwnDirectory(path, on_host=False)
    return None


def _is_rings(volume: Json) -> bool:
    return config_map_of(volume).startswith(RINGS_CONFIG)


def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")
