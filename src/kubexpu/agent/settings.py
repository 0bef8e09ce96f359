"""What an operator can tell the agent."""

from dataclasses import dataclass, field
from pathlib import Path

from kubexpu.agent.health.policy import HealthPolicy
from kubexpu.model.metrics import AGENT_PORT, FOREIGN_NAMES


@dataclass(frozen=True, kw_only=True)
class Settings:
    node: str
    kubeconfig: Path | None
    cce_names: bool
    slices_per_card: int
    driver_files: tuple[Path, ...]
    host_root: Path
    """Where the agent sees the host's /usr, /etc, /dev and /sys."""
    profiles: tuple[str, str] = ("kubexpu", "kubexpu-profiles")
    """The namespace and name of the ConfigMap."""
    health: HealthPolicy = field(default_factory=HealthPolicy)
    metrics_addresses: tuple[str, ...] = ()
    """Empty for the node's own."""
    metrics_port: int = AGENT_PORT
    """0 for no metrics."""
    metrics_names: tuple[str, ...] = FOREIGN_NAMES
    probe_port: int = 0
    """0 for no probes."""

    # The runtime is told these paths, so the agent must see them where the host does.
    kubelet_dir: Path
    state_dir: Path = Path("/var/lib/kubexpu")
    cdi_dir: Path = Path("/var/run/cdi")

    @property
    def plugins_dir(self) -> Path:
        """Kubelet keeps it in the usual place whatever its --root-dir, unless that is mounted."""
        own = self.kubelet_dir / "device-plugins"
        is_elsewhere = not own.exists() and (self.kubelet_dir / "pods").exists()
        return self.on_host(Path("/var/lib/kubelet/device-plugins")) if is_elsewhere else own

    def on_host(self, path: Path) -> Path:
        return self.host_root / path.relative_to("/")
