"""The chart with Helm 3, on clusters that have no CDI."""

import re

import pytest
from cluster.harness import ASCEND, GPU, IDLE, container, eventually, pod, vnpu
from setup.nodes.conftest import SYSTEMCTL, Node

from chart.releases import Release, is_routed, kubectl, new_space, without_kubexpu
from release.chart import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CONFIG = "/etc/containerd/config.toml"


def test_kubernetes_1_20_on_docker_by_helm_and_by_the_manifest(tmp_path, image):
    nodes = [("a100", "docker"), ("910b", "docker")]
    with without_kubexpu(tmp_path, nodes, [image], "--kubernetes=1.20.3") as sandbox:
        release, chosen = Release(sandbox, helm=3), new_space(sandbox, "chosen", cards="yes")
        release.install("routing.namespaceLabels.cards=yes")
        assert not is_routed(new_space(sandbox, "other"))
        chosen.create(
            pod("whole", container({GPU: 1}, "vectoradd && exec cardprobe nvidia info hold")),
            pod("slice", container(vnpu(8, 50))),
        )
        assert chosen.step("whole")["devices"] == 1
        assert chosen.step("slice")["total_mib"] == 8192
        release.uninstall()
        assert "kubexpu.io/inventory" not in sandbox.node("node-0")["metadata"]["annotations"]

        kubectl(sandbox, "apply", "-f", str(ROOT / "deploy/kubexpu-before-1.30.yaml"))
        release.settled()
        chosen.create(pod("later", container(vnpu(4, 20))))
        assert chosen.step("later")["total_mib"] == 4096
        assert chosen.get("slice")["status"]["containerStatuses"][0]["restartCount"] == 0


def test_the_agents_set_up_the_runtime_on_request(tmp_path, image):
    nodes = [("910b", "containerd-1.6")]
    with without_kubexpu(tmp_path, nodes, [image], "--kubernetes=1.29.4") as sandbox:
        node, space = Node(sandbox, "node-0"), new_space(sandbox, "tenant")
        node.write("/usr/local/bin/systemctl", SYSTEMCTL)
        node.shell(f"sed -i 's|/run/kubexpu-runtime|runc|' {CONFIG}")
        release = Release(sandbox, helm=3)
        release.install("agent.setUpRuntime=true", "routing.namespaces={tenant}")
        assert "/var/lib/kubexpu/bin/kubexpu-runtime" in node.shell(f"cat {CONFIG}")
        assert not is_routed(new_space(sandbox, "other"))

        space.create(pod("p", container({ASCEND: 2}, IDLE), runtimeClassName="ascend"))
        space.started("p")
        listing = eventually(lambda: space.shell("p", "ls /dev"))
        assert len(re.findall(r"davinci\d", listing)) == 2

        release.upgrade("agent.slicesPerCard=10")
        assert node.shell("grep restart /run/systemctl-calls") == "restart containerd\n"
