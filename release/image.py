"""The container image as one file, made with no registry and no container engine.

The file is an OCI image layout, which containerd reads, and also has the manifest.json that Docker
before 25 wants.
"""

import gzip
import hashlib
import io
import re
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from kubexpu.errors import UsageError
from kubexpu.kube.api import Json
from kubexpu.sandbox.registry import MANIFEST_TYPE
from release.base import base_root
from release.packages import PREFIX, dependencies_root, install_kubexpu
from release.project import PROJECT, VERSION, Architecture, cached_by, run
from release.tarballs import anonymous, pack, written

DEFAULT_TAG = f"localhost/kubexpu:{VERSION}"
SETTINGS = {
    "Entrypoint": ["kubexpu"],
    "Env": [f"PATH=/{PREFIX}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8"],
}

_LAYER_FILE, _CONTENT_DIGEST_FILE = "layer.tar.gz", "content-digest"
# Each engine completes a name without a registry in its own way.
_FULL_NAME = re.compile(
    r"(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9-]+(?=:))(:\d+)?"
    r"(/[a-z0-9]+([._-][a-z0-9]+)*)+:\w[\w.-]{0,127}",
    re.ASCII,
)


def build_image(
    output: Path, architecture: Architecture | None = None, tag: str = DEFAULT_TAG
) -> None:
    _check(tag)
    architecture = architecture or Architecture.of_this_host()
    with tempfile.TemporaryDirectory() as scratch:
        install_kubexpu(Path(scratch), architecture)
        write_image(output, Path(scratch), architecture, tag)


def build_root(root: Path, architecture: Architecture) -> None:
    """The image's files in a directory, for another builder to wrap."""
    with tempfile.TemporaryDirectory() as own_root:
        install_kubexpu(Path(own_root), architecture)
        with _layers(Path(own_root), architecture) as layers:
            for layer in layers:
                run("tar", "-xpzf", layer / _LAYER_FILE, "-C", root)


def write_image(output: Path, own_root: Path, architecture: Architecture, tag: str) -> None:
    """`own_root` is the top layer, as `install_kubexpu` fills it."""
    with (
        _layers(own_root, architecture) as layers,
        written(output) as draft,
        tarfile.open(draft, "w") as tar,
    ):
        _add_image(tar, layers, architecture, tag)


def _check(tag: str) -> None:
    if not _FULL_NAME.fullmatch(tag):
        raise UsageError(f"'{tag}' is not REGISTRY/NAME:TAG in lower case, such as {DEFAULT_TAG}")


@contextmanager
def _layers(own_root: Path, architecture: Architecture) -> Iterator[list[Path]]:
    kept = [_kept_layer(root(architecture)) for root in (base_root, dependencies_root)]
    with tempfile.TemporaryDirectory() as scratch:
        _make_layer(own_root, Path(scratch))
        yield [*kept, Path(scratch)]


def _kept_layer(root: Path) -> Path:
    # A root that is fetched again may hold newer packages under its old name.
    edition = root.parent.stat().st_mtime_ns
    return cached_by(f"{root.parent.name}-layer", edition, lambda to: _make_layer(root, to))


def _make_layer(root: Path, directory: Path) -> None:
    pack(root, directory / _LAYER_FILE)
    with gzip.open(directory / _LAYER_FILE) as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    (directory / _CONTENT_DIGEST_FILE).write_text(f"sha256:{digest}")


def _add_image(
    tar: tarfile.TarFile, layers: list[Path], architecture: Architecture, tag: str
) -> None:
    def add(name: str, content: bytes) -> None:
        member = anonymous(tarfile.TarInfo(name))
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))

    def store(content: bytes, media_type: str) -> Json:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        blob = {"mediaType": media_type, "digest": digest, "size": len(content)}
        add(_path_of(blob), content)
        return blob

    encode = msgspec.json.encode
    platform = {"os": "linux", "architecture": architecture.short_name}
    labels = {
        "org.opencontainers.image.title": PROJECT["name"],
        "org.opencontainers.image.description": PROJECT["description"],
    }
    contents = [(layer / _CONTENT_DIGEST_FILE).read_text() for layer in layers]
    settings = platform | {
        "created": "1970-01-01T00:00:00Z",
        "config": SETTINGS | {"Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": contents},
    }
    config = store(encode(settings), "application/vnd.oci.image.config.v1+json")
    blobs = [
        store((layer / _LAYER_FILE).read_bytes(), "application/vnd.oci.image.layer.v1.tar+gzip")
        for layer in layers
    ]
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": blobs}
    names = {"io.containerd.image.name": tag, "org.opencontainers.image.ref.name": tag}
    entry = store(encode(manifest), MANIFEST_TYPE) | {"platform": platform, "annotations": names}
    add("index.json", encode({"schemaVersion": 2, "manifests": [entry]}))
    add("oci-layout", encode({"imageLayoutVersion": "1.0.0"}))
    for_docker = {"Config": _path_of(config), "RepoTags": [tag], "Layers": [*map(_path_of, blobs)]}
    add("manifest.json", encode([for_docker]))


def _path_of(blob: Json) -> str:
    return f"blobs/{blob['digest'].replace(':', '/')}"
