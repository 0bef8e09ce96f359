"""For each kind of input: a command that reads one from a file, and a sound one of any size."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks._objects import GPU, node, pod
from kubexpu.kube.api import Json
from kubexpu.native import native_path

CLAIM = "0" * 32
NODES_HEADER = "sn,cpu_milli,memory_mib,gpu,model\n"
PODS_HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
NPU_SMI_HEADER = """\
| NPU   Name   | Health       | Power(W)   Temp(C)   Hugepages-Usage(page)     |
| Chip         | Bus-Id       | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB)     |
| 0     910B2  | OK           | 90.0       40        0 / 0                     |
| 0            | 0000:C1:00.0 | 0          0 / 0             3000 / 65536      |
| NPU   Chip   | Process id   | Process name         | Process memory(MB)      |
"""

# For readers that no command reaches without cards or a cluster.
_CALL = """
import sys
from pathlib import Path
from kubexpu.errors import KubexpuError
from kubexpu.vendors.hostfiles import HostFiles
host, path = HostFiles(Path()), Path(sys.argv[1])
from kubexpu.{} import *
try:
    {}
except (KubexpuError, ValueError) as error:
    sys.exit(str(error))
"""


class Reader(NamedTuple):
    file: str
    command: Sequence[str]
    """Run in the directory that `prepare` has filled."""
    sample: Callable[[int], str]
    usual: int
    unit: str

    def prepare(self, directory: Path, content: str | bytes | Path | int) -> None:
        """A Path is linked to, and a number is so many zero bytes."""
        edits = {"mounts": [{"hostPath": f"/{n}", "containerPath": f"/{n}"} for n in range(100)]}
        spec = {"cdiVersion": "0.5.0", "devices": [{"containerEdits": edits}]}
        (directory / f"kubexpu-{CLAIM}.json").write_text(json.dumps(spec))
        (directory / "nodes.csv").write_text(_nodes(100))
        (directory / "pods.csv").write_text(_pods(10))
        file = directory / self.file
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if isinstance(content, Path):
            file.symlink_to(content)
        elif isinstance(content, int):
            with file.open("wb") as sparse:
                sparse.truncate(content)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)


def _kubexpu(arguments: str) -> list[str]:
    return [sys.executable, "-m", "kubexpu", *arguments.split()]


def _calling(file: str, module: str, statement: str) -> tuple[str, list[str]]:
    return file, [sys.executable, "-c", _CALL.format(module, statement), file]


def _lines(line: str, header: str = "") -> Callable[[int], str]:
    return lambda count: header + "".join(line.format(n=n) for n in range(count))


def stored_pod(name: str, containers: int = 1) -> Json:
    item = pod(name, {GPU: 1})
    item["metadata"] |= {"uid": name, "namespace": "a", "creationTimestamp": "2027-01-01T00:00:00Z"}
    item["spec"]["containers"] += [
        {"name": f"c{n}", "resources": {"requests": {f"example.com/r{n}": 1}}}
        for n in range(1, containers)
    ]
    states = [
        {key: each[key] for key in ("name", "resources")} for each in item["spec"]["containers"]
    ]
    return item | {"status": {"containerStatuses": states}}


def _manifests(count: int) -> str:
    return yaml.safe_dump(pod("it", {GPU: 1}), explicit_start=True) * count


def _snapshot(pods: int) -> str:
    objects = {
        "/api/v1/nodes": [node(f"n{n}") for n in range(pods // 10 + 1)],
        "/api/v1/pods": [stored_pod(f"p{n}") for n in range(pods)],
    }
    for number, item in enumerate(objects["/api/v1/pods"][1:], 1):
        item["spec"]["nodeName"] = f"n{number // 10}"
        item["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 1}}
    return json.dumps({"version": 1, "taken": 0, "lease": None, "objects": objects})


def _daemon_json(runtimes: int) -> str:
    return json.dumps({"runtimes": {f"r{n}": {"path": "/bin/r"} for n in range(runtimes)}})


def _kubeconfig(count: int) -> str:
    names = [f"c{n}" for n in range(count)]
    clusters = [{"name": name, "cluster": {"server": "https://127.0.0.1:1"}} for name in names]
    contexts = [{"name": name, "context": {"cluster": name}} for name in names]
    return yaml.safe_dump({"current-context": "c0", "clusters": clusters, "contexts": contexts})


def oci_config(mounts: int) -> str:
    listed = [{"destination": "/v" * (9 - n % 8) + str(n), "source": "/v"} for n in range(mounts)]
    claim = {"destination": "/claim", "source": f"/state/claims/{CLAIM}"}
    return json.dumps({"mounts": [*listed, claim]})


_nodes = _lines("n{n},64000,262144,8,A100\n", NODES_HEADER)
_pods = _lines("p{n},1000,1024,1,250\n", PODS_HEADER)
_SIMULATE = _kubexpu("simulate --nodes nodes.csv --pods pods.csv")
_SETUP = "setup runtime --dry-run --host-root . --config"
_WRAPPER = [
    *("env", "KUBEXPU_STATE_DIR=/state", "KUBEXPU_CDI_DIR=.", "KUBEXPU_SETTINGS_DIR=."),
    *("KUBEXPU_NEXT_RUNTIME=/bin/true", str(native_path("kubexpu-runtime")), "create", "id"),
]

READERS = {
    "manifests": Reader("in", _kubexpu("check in"), _manifests, 500, "pods"),
    "snapshot": Reader("in", _kubexpu("explain p0 --snapshot in"), _snapshot, 2000, "pods"),
    "trace of nodes": Reader("nodes.csv", _SIMULATE, _nodes, 1000, "nodes"),
    "trace of pods": Reader(
        *_calling("in", "replay.trace", "read_pods(path)"), _pods, 10_000, "pods"
    ),
    "tool output": Reader(
        "in",
        _kubexpu("inspect in"),
        _lines("| 0     0      | {n}      | python               | 100   |\n", NPU_SMI_HEADER),
        2000,
        "processes",
    ),
    "log": Reader(
        "in",
        _kubexpu("doctor --log in"),
        _lines("I0102 03:04:05.{n} kubelet.go:2421] \x1b[32mSyncLoop\x1b[0m for a pod, 正常\r\n"),
        50_000,
        "lines",
    ),
    "containerd": Reader(
        "config.toml",
        _kubexpu(f"{_SETUP} config.toml"),
        _lines(
            '[plugins."io.containerd.grpc.v1.cri".registry.mirrors.m{n}]\nendpoint = ["e"]\n',
            "version = 2\n",
        ),
        100,
        "tables",
    ),
    "docker": Reader("daemon.json", _kubexpu(f"{_SETUP} daemon.json"), _daemon_json, 100, "tables"),
    "kubelet": Reader(
        *_calling("var/lib/kubelet/config.yaml", "host.engines.kubelet", "find_kubelet(host)"),
        _lines("key{n}: value\n"),
        1000,
        "settings",
    ),
    "kubeconfig": Reader(
        *_calling("in", "kube.credentials", "import asyncio; asyncio.run(load_credentials(path))"),
        _kubeconfig,
        100,
        "clusters",
    ),
    "profile": Reader(
        *_calling(
            "etc/kubexpu/profiles/nvidia.toml",
            "vendors.profiles",
            "load_profile(host, Vendor.NVIDIA, Profile[Row])",
        ),
        _lines('[[fault]]\ncode = {n}\neffect = "warning"\n', "format = 1\n"),
        300,
        "rows",
    ),
    "list of driver files": Reader(
        *_calling("in", "errors", "host.lines('/in')"), _lines("/lib/{n}.so\n"), 10_000, "lines"
    ),
    "pod": Reader(
        *_calling("in", "kube.pods", "import json; read_pod(json.loads(path.read_bytes()))"),
        lambda containers: json.dumps(stored_pod("it", containers)),
        1000,
        "containers",
    ),
    "OCI spec": Reader("config.json", _WRAPPER, oci_config, 1000, "mounts"),
}
