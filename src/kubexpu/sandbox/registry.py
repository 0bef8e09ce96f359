"""A read-only OCI registry. A pod that names a `:latest` image pulls it at every start."""

import hashlib
import io
import platform
import tarfile
from pathlib import Path

import msgspec
from aiohttp import web

from kubexpu.kube.api import Json

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def publish(registry: Path, image: str, root: Path, *, command: list[str]) -> None:
    """Stores the directory `root` as an image of one layer."""

    def store(content: bytes, media_type: str) -> Json:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        (registry / digest).write_bytes(content)
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    registry.mkdir(exist_ok=True)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for entry in sorted(root.iterdir()):
            tar.add(entry, entry.name)
    layer = store(archive.getvalue(), "application/vnd.oci.image.layer.v1.tar")
    config = {
        "os": "linux",
        "architecture": GO_ARCHITECTURES.get(platform.machine(), platform.machine()),
        "config": {"Cmd": command, "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/bin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": store(msgspec.json.encode(config), "application/vnd.oci.image.config.v1+json"),
        "layers": [layer],
    }
    stored = store(msgspec.json.encode(manifest), MANIFEST_TYPE)
    (registry / image.removeprefix("localhost/")).symlink_to(stored["digest"])


def registry_app(registry: Path) -> web.Application:
    async def serve(request: web.Request) -> web.Response:
        name, reference = request.match_info["name"], request.match_info["reference"]
        path = registry / (reference if reference.startswith("sha256:") else f"{name}:{reference}")
        if not path.is_file():
            raise web.HTTPNotFound
        is_manifest = request.match_info["kind"] == "manifests"
        return web.Response(
            body=path.read_bytes(),
            content_type=MANIFEST_TYPE if is_manifest else "application/octet-stream",
            headers={"Docker-Content-Digest": path.resolve().name},
        )

    async def greet(_: web.Request) -> web.Response:
        return web.Response(headers={"Docker-Distribution-API-Version": "registry/2.0"})

    app = web.Application()
    app.router.add_get("/v2/", greet)
    app.router.add_get(r"/v2/{name:[\w-]+}/{kind:manifests|blobs}/{reference:[\w:.-]+}", serve)
    return app


async def serve_registry(registry: Path, address: str, port: int) -> None:
    runner = web.AppRunner(registry_app(registry))
    await runner.setup()
    await web.TCPSite(runner, address, port).start()
