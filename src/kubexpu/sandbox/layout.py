"""What a sandbox is made of, and where its files and addresses are."""

import enum
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from kubexpu.files import write_atomically

DEFAULT_KUBERNETES = "1.34.3"
MOST_NODES = 16

# These exist only inside the sandbox's network namespaces, none of which has a default route.
NETWORK = "10.200.0.0/14"
HUB_ADDRESS = "10.200.0.1"
SERVICE_RANGE = "10.202.0.0/24"
API_ADDRESS = "10.202.0.1"
API_PORT = 443
REGISTRY_PORT = 5000
WEBHOOK_PORT = 8443


def minor_of(kubernetes: str) -> int:
    return int(kubernetes.split(".")[1])


class Runtime(enum.StrEnum):
    CONTAINERD = "containerd"
    CONTAINERD_NO_CDI = "containerd-nocdi"
    """CDI is off, and kubexpu-runtime stands in front of runc."""
    CONTAINERD_1_6 = "containerd-1.6"
    DOCKER = "docker"
    """20.10, through kubelet's own dockershim."""


class PodSecurity(enum.StrEnum):
    """The level that holds in a namespace with no label of its own."""

    PRIVILEGED = "privileged"
    BASELINE = "baseline"
    RESTRICTED = "restricted"


class NodePlan(msgspec.Struct, frozen=True):
    number: int
    model: str
    runtime: Runtime

    @property
    def name(self) -> str:
        return f"node-{self.number}"

    @property
    def address(self) -> str:
        return f"10.200.0.{10 + self.number}"

    @property
    def pod_range(self) -> str:
        return f"10.201.{self.number}.0/24"


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """Written before anything is started, so that `down` can clean up after any crash."""

    version: Literal[1] = 1
    nodes: tuple[NodePlan, ...]
    program_dirs: tuple[str, ...]
    cni_dir: str
    cgroups: tuple[str, ...]
    kubernetes: str = DEFAULT_KUBERNETES
    engine_dirs: dict[Runtime, tuple[str, ...]] = {}
    prometheus: str | None = None
    """The program, if the hub is to run one."""
    with_kubexpu: bool = True
    pod_security: PodSecurity = PodSecurity.PRIVILEGED

    @property
    def minor(self) -> int:
        return minor_of(self.kubernetes)

    def environment(self) -> dict[str, str]:
        """For every process of the sandbox. The caller's own, with its proxies, stays out."""
        system_dirs = ("/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
        return {
            "PATH": ":".join((*self.program_dirs, *system_dirs)),
            "KUBERNETES_SERVICE_HOST": API_ADDRESS,
            "AWS_EC2_METADATA_DISABLED": "true",  # An old kubelet would look for it at each pull.
        }


@dataclass(frozen=True)
class Layout:
    directory: Path

    @classmethod
    def default(cls) -> "Layout":
        state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return cls(
            Path(os.environ.get("KUBEXPU_SANDBOX") or state_home / "kubexpu/sandbox").resolve()
        )

    def for_demo(self) -> "Layout":
        """Beside the user's own sandbox, which may be up."""
        return Layout(self.directory.with_name(f"{self.directory.name}-demo"))

    @property
    def plan_file(self) -> Path:
        return self.directory / "kubexpu-sandbox.json"

    @property
    def kubeconfig(self) -> Path:
        """The administrator's, for use from outside."""
        return self.directory / "kubeconfig"

    @property
    def pki(self) -> Path:
        return self.directory / "pki"

    @property
    def registry(self) -> Path:
        return self.directory / "registry"

    @property
    def logs(self) -> Path:
        return self.directory / "logs"

    def node(self, name: str) -> Path:
        return self.directory / "nodes" / name

    def cards(self, node: str) -> Path:
        """The state of the node's simulated cards."""
        return self.node(node) / "cards"

    def held(self, node: str) -> Path:
        """A service of the node stays down while a file of its name is in here."""
        return self.node(node) / "held"

    def kubectl(self) -> list[str]:
        """The command line, with its cache kept inside the sandbox."""
        program = Path(self.read_plan().program_dirs[0], "kubectl")
        cache = self.directory / "kubectl-cache"
        return [str(program), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}"]

    def read_plan(self) -> Plan:
        return msgspec.json.decode(self.plan_file.read_bytes(), type=Plan)

    def write_plan(self, plan: Plan) -> None:
        write_atomically(self.plan_file, msgspec.json.encode(plan))
