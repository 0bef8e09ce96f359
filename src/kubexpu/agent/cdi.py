"""Writes a container's edits as a CDI spec, which the runtime or kubexpu-runtime applies."""

from collections.abc import Sequence

import msgspec

from kubexpu.kube.api import Json
from kubexpu.model.edits import DeviceNode

# The oldest version with all we need; containerd 1.7 refuses a newer one than it knows.
VERSION = "0.5.0"
KIND = "kubexpu.io/claim"


def device_name(reference: str) -> str:
    return f"{KIND}={reference}"


def bind_mount(host_path: object, container_path: object, *, writable: bool = False) -> Json:
    return {
        "hostPath": str(host_path),
        "containerPath": str(container_path),
        "type": "bind",
        "options": ["rw" if writable else "ro", "nosuid", "nodev", "rbind", "rprivate"],
    }


def create_hook(*command: str) -> Json:
    # Without an environment of its own, a hook may inherit the container's LD_PRELOAD.
    return {"hookName": "createContainer", "path": command[0], "args": command, "env": ["LC_ALL=C"]}


def encode_spec(
    reference: str,
    *,
    devices: Sequence[DeviceNode],
    mounts: Sequence[Json],
    env: dict[str, str],
    hooks: Sequence[Json],
) -> bytes:
    edits = {
        "env": [f"{name}={value}" for name, value in env.items()],
        "deviceNodes": [_device_node(device) for device in devices],
        "mounts": mounts,
        "hooks": hooks,
    }
    device = {"name": reference, "containerEdits": edits}
    return msgspec.json.encode({"cdiVersion": VERSION, "kind": KIND, "devices": [device]})


def _device_node(device: DeviceNode) -> Json:
    return {
        "path": device.path,
        "type": "c",
        "major": device.major,
        "minor": device.minor,
        # The node is the container's own copy. The host's mode would shut out all but one group.
        "fileMode": 0o666,
        "permissions": "rw",
    }
