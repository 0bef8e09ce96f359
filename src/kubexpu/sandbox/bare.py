"""A real API server and etcd with no kubelets, on which schedulers are tested and measured.

Its nodes are objects only. They get no address, so nothing ever calls them.
"""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from kubexpu.sandbox import cgroups, control_plane
from kubexpu.sandbox.cluster import up
from kubexpu.sandbox.layout import Layout
from kubexpu.sandbox.supervisor import python_module, with_flags
from kubexpu.sandbox.teardown import down


class BareCluster:
    """Nothing schedules or controls until it is started here."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._plan = layout.read_plan()
        self._started: list[subprocess.Popen[bytes]] = []

    def start(
        self, name: str, command: Sequence[str], environment: Mapping[str, str] = {}
    ) -> subprocess.Popen[bytes]:
        """In the cluster's network, which has no way out. Output goes to `logs/NAME.log`."""
        with (self.layout.logs / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                ["nsenter", f"--net=/proc/{self.pid_of('etcd')}/ns/net", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**self._plan.environment(), **environment},
                preexec_fn=lambda: cgroups.enter(self._plan.cgroups, "guests"),
            )
        self._started.append(process)
        return process

    def start_kubexpu(
        self, *arguments: str, server: str | None = None, environment: Mapping[str, str] = {}
    ) -> subprocess.Popen[bytes]:
        """Our scheduler, with the rights of its service account. No webhook is registered."""
        number, pki = len(self._started), self.layout.pki
        config = yaml.safe_load((pki / "admin.conf").read_text())
        config["users"][0]["user"] = {"token": (pki / "scheduler.token").read_text()}
        if server:
            config["clusters"][0]["cluster"]["server"] = server
        (kubeconfig := pki / f"kubexpu-{number}.conf").write_text(yaml.safe_dump(config))
        flags = {
            "kubeconfig": kubeconfig,
            "tls-cert": pki / "hub.crt",
            "tls-key": pki / "hub.key",
            "webhook-port": 10_000 + number,
        }
        command = with_flags(*python_module("kubexpu", "scheduler", *arguments), flags=flags)
        return self.start("kubexpu-scheduler", command, environment)

    def start_stock_scheduler(self, flags: Mapping[str, object]) -> subprocess.Popen[bytes]:
        command = with_flags(*control_plane.stock_scheduler(self.layout), flags=flags)
        return self.start("kube-scheduler", command)

    def start_controllers(self, *names: str) -> subprocess.Popen[bytes]:
        command = control_plane.controller_manager(self.layout)
        return self.start("kube-controller-manager", [*command, f"--controllers={','.join(names)}"])

    def pid_of(self, program: str) -> int:
        """Of `etcd` or `kube-apiserver`. Either is started again a second after it ends."""
        members = Path(self._plan.cgroups[0], "hub/cgroup.procs").read_text().split()
        return next(int(pid) for pid in members if _name_of(pid) == program)

    def stop_all(self) -> None:
        for process in self._started:
            process.kill()
            process.wait()


@contextmanager
def bare_cluster(directory: Path) -> Iterator[BareCluster]:
    layout = Layout(directory)
    up(layout, ())
    cluster = BareCluster(layout)
    try:
        yield cluster
    finally:
        cluster.stop_all()
        down(layout)


def _name_of(pid: str) -> str | None:
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None
