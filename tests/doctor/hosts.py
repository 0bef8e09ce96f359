"""A healthy Kubernetes node in a private root, for tests to break."""

import platform
import shutil
import socket
import subprocess
from contextlib import chdir

from setup.roots import Root

from kubexpu.host.doctor.examination import examine_host
from kubexpu.host.doctor.node import Node
from kubexpu.sandbox import cards

KERNEL = "5.15.0-9-generic"
MODULES = f"/lib/modules/{KERNEL}"
CONFIG = "/etc/containerd/config.toml"
PLUGINS = "/var/lib/kubelet/device-plugins"
NVIDIA_LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"
ASCEND = "/usr/local/Ascend"
NVIDIA_RUNTIME = "/usr/bin/nvidia-container-runtime"
ASCEND_RUNTIME = f"{ASCEND}/Ascend-Docker-Runtime/ascend-docker-runtime"


def containerd_config(default="runc", *, cdi=False, systemd=True, **handlers):
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    lines = ["version = 2", f"[{cri}]", f"enable_cdi = {str(cdi).lower()}"]
    lines += [f"[{cri}.containerd]", f'default_runtime_name = "{default}"']
    for name, binary in {"runc": "runc", **handlers}.items():
        lines += [f"[{cri}.containerd.runtimes.{name}]", 'runtime_type = "io.containerd.runc.v2"']
        lines += [f"[{cri}.containerd.runtimes.{name}.options]", f'BinaryName = "{binary}"']
        lines += ["SystemdCgroup = true"] if systemd or name == "runc" else []
    return "\n".join(lines) + "\n"


class Host(Root):
    def __init__(self, directory, model):
        super().__init__(directory / "root")
        self.server, self.state = cards.server(model), directory / "state"
        self.environment = {}
        self.sockets = {}
        cards.install(self.server, self.directory, self.state, seed=model, plain=True)

    def become_node(self):
        """With a kernel, containerd and kubelet, and kubexpu's agent."""
        modules = ["nvidia"] if self.server.vendor == "nvidia" else ["drv_pcie_host", "mdev"]
        self.write("/proc/sys/kernel/osrelease", f"{KERNEL}\n")
        self.write("/proc/modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in modules))
        self.write(f"{MODULES}/modules.dep", "".join(f"updates/{name}.ko:\n" for name in modules))
        self.write(f"{MODULES}/build/Makefile", "")
        self.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nHwHiAiUser:x:1000:1000::/:/bin/sh\n")
        self.write("/etc/group", "root:x:0:\nHwHiAiUser:x:1000:\n")
        self.link("/proc/1/ns/pid", "pid:[1]")
        self.program("/usr/bin/containerd", "echo containerd v1.7.24")
        self.write(CONFIG, containerd_config(cdi=True))
        self.containerd = self.process("/usr/bin/containerd")
        self.write("/var/lib/kubelet/config.yaml", "cgroupDriver: systemd\n")
        self.start_kubelet("unix:///run/containerd/containerd.sock")
        self.listen("kubexpu-cards.sock")
        return self

    def use_vendors_stack(self):
        name, binary = self.server.vendor.value, NVIDIA_RUNTIME
        if name == "ascend":
            binary = ASCEND_RUNTIME
            self.write("/etc/ascend-docker-runtime.d/base.list", f"{ASCEND}/driver/lib64\n")
        self.program(binary)
        self.write(CONFIG, containerd_config(name, **{name: binary}))
        self.close()
        self.listen("nvidia-gpu.sock" if name == "nvidia" else "Ascend910.sock")

    def start_kubelet(self, endpoint):
        flags = "--config=/var/lib/kubelet/config.yaml", f"--container-runtime-endpoint={endpoint}"
        self.kubelet = self.process("/usr/bin/kubelet", *flags)

    def container(self, *arguments, devices=(), cgroup="/docker/0a1b", capabilities="a80425fb"):
        home = "/" + str(self.process(*arguments).relative_to(self.directory))
        self.link(f"{home}/ns/pid", f"pid:[{home}]")
        self.write(f"{home}/cgroup", f"0::{cgroup}\n")
        self.write(f"{home}/status", f"CapBnd:\t{capabilities}\n")
        for name in devices:
            self.write(f"{home}/root/dev/{name}", "")

    def program(self, path, script="true"):
        self.write(path, f"#!/bin/sh\n{script}\n", 0o755)

    def library(self, path, source):
        self.remove(path)
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        command = ["cc", "-shared", "-fPIC", "-xc", "-o", self / path, "-"]
        command.append(f"-Wl,-soname,{(self / path).name}")
        subprocess.run(command, input=source, text=True, check=True)
        (self / path).chmod(0o755)

    def link(self, path, target):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).symlink_to(target)

    def remove(self, *paths):
        for path in paths:
            file = self / path if isinstance(path, str) else path
            shutil.rmtree(file) if file.is_dir() else file.unlink(missing_ok=True)

    def unload(self):
        self.write("/proc/modules", "ext4 4096 0 - Live 0x0\n")
        self.remove(*(self / "/dev").iterdir())

    def listen(self, name):
        (self / PLUGINS).mkdir(parents=True, exist_ok=True)
        server = self.sockets[name] = socket.socket(socket.AF_UNIX)
        with chdir(self / PLUGINS):  # The whole path is too long for an address.
            server.bind(name)
        server.listen()

    def close(self):
        while self.sockets:
            self.sockets.popitem()[1].close()

    def examine(self, **options):
        return examine_host(Node(self.host, environment=self.environment, **options))


def kinds(report):
    return [finding.kind for step in report.steps for finding in step.findings]


def text_of(report):
    return " ".join(" ".join(report.lines()).split())
