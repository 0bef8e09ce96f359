"""A driver upgrade on a node with a real kubelet and agent. The installers are stand-ins."""

import asyncio

import pytest
from cluster.harness import ASCEND, IDLE, container, eventually, pod

from kubexpu.host.setup.drain import drain, uncordon
from kubexpu.host.setup.journal import JOURNAL
from setup.nodes.conftest import OLD_CONTAINERD, Node
from setup.stand_ins import installer_name, installer_script

NOTHING_HOLDS_THE_DRIVER = 'grep -ls libdcmi /proc/[0-9]*/maps && fail "the driver is in use"'


def give_installers(node):
    # So that no step needs useradd or apt-get, which on a node are the machine's own.
    node.shell(
        "echo HwHiAiUser:x:1999:1999::/:/bin/sh >> /etc/passwd; "
        "echo HwHiAiUser:x:1999: >> /etc/group"
    )
    node.write("/usr/lib/modules/$(uname -r)/build/Makefile", "")
    for tool in ("gcc", "make"):
        node.write(f"/usr/local/bin/{tool}", "")
    node.write("/usr/local/Ascend/firmware/version.info", "Version=7.5.0.1.129\n")
    arguments = []
    for part, version in (("driver", "25.5.1"), ("firmware", "7.7.0.10.220")):
        script = installer_script(
            part, version, before=NOTHING_HOLDS_THE_DRIVER, calls="/run/calls"
        )
        path = node.write(f"/run/{installer_name(part, version)}", script)
        arguments += [f"--ascend-{part}", path]
    return arguments


def workload(kind, name, limits):
    labels = {"app": name}
    template = pod(name, container(limits, IDLE), on=OLD_CONTAINERD, labels=labels)
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


@pytest.mark.slow
def test_an_upgrade_drains_the_node_and_gives_it_back(sandbox, space):
    node = Node(sandbox, OLD_CONTAINERD)
    files = give_installers(node)
    budgets = f"/apis/policy/v1/namespaces/{space.name}/poddisruptionbudgets"
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "train"}}}
    sandbox.call("POST", budgets, {"metadata": {"name": "train"}, "spec": budget})
    space.create(
        workload("Deployment", "train", {ASCEND: 2}),
        workload("DaemonSet", "logs", {}),
        pod("alone", container({}, IDLE), on=node.name),
    )

    def running():
        pods = (each for each in space.pods() if each["status"]["phase"] == "Running")
        return sorted(each["metadata"]["name"].split("-")[0] for each in pods)

    def is_cordoned():
        return sandbox.node(node.name)["spec"].get("unschedulable", False)

    eventually(lambda: running() == ["alone", "logs", "train"])
    assert f"nothing would make {space.name}/alone again" in node.setup(*files, "--yes", status=1)
    assert not is_cordoned()
    assert "disruption budget" in node.setup("--yes", "--force", "--drain-seconds=2", status=1)
    assert is_cordoned()
    assert "upgrade" not in node.shell("cat /run/calls")

    sandbox.call("DELETE", f"{budgets}/train")
    assert "Reboot this node" in node.setup("--yes", "--force")
    assert (running(), is_cordoned()) == (["logs"], True)
    assert (
        node.shell("grep -o '.* --upgrade' /run/calls") == "firmware --upgrade\ndriver --upgrade\n"
    )

    # A node shares the machine's kernel, and so its boot.
    node.shell(f"""sed -i 's/"boot": ".*"/"boot": "earlier"/' {JOURNAL}""")
    assert "Done" in node.setup("--yes")
    assert not is_cordoned()
    eventually(lambda: running() == ["logs", "train"])
    sandbox.call("DELETE", f"/apis/apps/v1/namespaces/{space.name}/daemonsets")


@pytest.mark.slow
def test_an_operators_own_cordon_outlasts_it(sandbox):
    kubeconfig, path = sandbox.layout.kubeconfig, f"/api/v1/nodes/{OLD_CONTAINERD}"
    sandbox.call("PATCH", path, {"spec": {"unschedulable": True}})
    asyncio.run(drain(kubeconfig, OLD_CONTAINERD, force=False, seconds=60, report=print))
    asyncio.run(uncordon(kubeconfig, OLD_CONTAINERD))
    assert sandbox.node(OLD_CONTAINERD)["spec"]["unschedulable"]
    sandbox.call("PATCH", path, {"spec": {"unschedulable": None}})
