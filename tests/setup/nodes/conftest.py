"""Two nodes as in the guides. `setup` runs inside them, where /etc, /usr and /var are their own."""

import shlex
import sys

import pytest
from cluster.conftest import space as space
from cluster.harness import Sandbox, require_sandbox

DOCKER, OLD_CONTAINERD, CONTAINERD = "node-0", "node-1", "node-2"

# A node has no systemd. Its first process starts again any service of its own that ends.
SYSTEMCTL = r"""#!/bin/bash
[[ $HOSTNAME == node-* ]] || exit 1
echo "$*" >> /run/systemctl-calls
[[ $1 == restart ]] || exit 0
[[ -x /run/before-restart ]] && /run/before-restart
for pid in $(grep -ls '^PPid:\s*1$' /proc/[0-9]*/status | cut -d/ -f3); do
    if [[ $(cat /proc/$pid/comm) == ${2/docker/dockerd} ]]; then
        kill $pid
        while [[ -e /proc/$pid ]]; do sleep 0.1; done
    fi
done
exit 0
"""


class Node:
    def __init__(self, sandbox, name):
        self.sandbox, self.name = sandbox, name

    def shell(self, script):
        return self.sandbox.on_node(self.name, script)

    def write(self, path, text):
        self.shell(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} > {path}")
        self.shell(f"chmod +x {path}")
        return path

    def attempt(self, *command, status=0):
        result = self.sandbox.command("sandbox", "exec", self.name, "--", *command)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def setup(self, *arguments, status=0):
        return self.attempt(sys.executable, "-m", "kubexpu", "setup", *arguments, status=status)


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    require_sandbox()
    sandbox = Sandbox(tmp_path_factory.mktemp("setup") / "sandbox")
    try:
        sandbox.up(
            "--kubernetes=1.22",
            "--nodes=a100,910c,2080ti",
            "--runtime=docker,containerd-1.6,containerd-nocdi",
        )
        for name in (DOCKER, OLD_CONTAINERD, CONTAINERD):
            Node(sandbox, name).write("/usr/local/bin/systemctl", SYSTEMCTL)
        yield sandbox
    finally:
        sandbox.command("sandbox", "down", check=True)
