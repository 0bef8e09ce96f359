"""Configures a node's Docker, inside the node's own root."""

import json
import os
import shlex
import shutil
from pathlib import Path

import tomlkit

from kubexpu.sandbox.node_root import CARD_STATE
from kubexpu.sandbox.node_services import CONTAINERD_SOCKET, install_wrapper, write_config

DOCKER_SOCKET = Path("/run/docker.sock")
_OWN_RUNC = Path("/run/docker-runc/runc")


def containerd() -> list[str]:
    unwanted = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
    config = {"version": 2, "disabled_plugins": unwanted}
    write_config("/etc/containerd/config.toml", tomlkit.dumps(config))
    _stand_before_runc()
    return ["containerd"]


def dockerd() -> list[str]:
    config = {
        "runtimes": {"kubexpu": {"path": install_wrapper()}},
        "default-runtime": "kubexpu",
        "storage-driver": "overlay2",
        # Pods get their network from CNI, and the machine is not Docker's to manage.
        "bridge": "none",
        "iptables": False,
        "ip-forward": False,
        "ip-masq": False,
        "oom-score-adjust": 0,
    }
    write_config("/etc/docker/daemon.json", json.dumps(config, indent=2))
    return ["dockerd", f"--containerd={CONTAINERD_SOCKET}"]


def _stand_before_runc() -> None:
    """Docker has no setting for these edits. The simulated cards' state stands for part of the
    kernel. And a sandbox may lack CAP_SYS_RESOURCE, so containers ask for neither that nor a
    negative OOM score, which needs it."""
    cards = {"destination": CARD_STATE, "source": CARD_STATE, "type": "bind", "options": ["bind"]}
    edits = f's/"oomScoreAdj":-[0-9]*/"oomScoreAdj":0/; s|"mounts":\\[|&{json.dumps(cards)},|'
    edits += '; s/"CAP_SYS_RESOURCE",//g'
    script = f"""#!/bin/sh
for word; do
    [ "$last" = --bundle ] && sed -i {shlex.quote(edits)} "$word/config.json"
    last=$word
done
exec {shlex.quote(shutil.which("runc") or "runc")} "$@"
"""
    Path(write_config(str(_OWN_RUNC), script)).chmod(0o755)
    os.environ["PATH"] = f"{_OWN_RUNC.parent}:{os.environ['PATH']}"
