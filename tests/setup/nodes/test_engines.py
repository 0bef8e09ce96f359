"""The real dockerd and containerd restart with what `setup runtime` wrote, and run containers."""

import json
import re

import pytest
from cluster.harness import ASCEND, GPU, IDLE, IMAGE, container, eventually, pod

from setup.nodes.conftest import CONTAINERD, DOCKER, OLD_CONTAINERD, Node

CONFIG, DAEMON = "/etc/containerd/config.toml", "/etc/docker/daemon.json"
PULL = f"ctr -n k8s.io images pull --hosts-dir /etc/containerd/hosts {IMAGE} > /dev/null"

# Only CRI has a base spec, through which the simulated cards' state reaches its containers.
RUNC_WITH_CARDS = """#!/bin/sh
state='{"destination":"/.simcard","source":"/.simcard","type":"bind","options":["bind"]}'
for word; do
    [ "$last" = --bundle ] && sed -i "s|\\"mounts\\":\\[|&$state,|" "$word/config.json"
    last=$word
done
exec runc "$@"
"""
VENDORS_RUNTIME = """#!/bin/sh
for word; do
    [ "$last" = --bundle ] && grep -o 'NVIDIA_VISIBLE_DEVICES=[^"]*' $word/config.json >> /run/seen
    last=$word
done
exec runc "$@"
"""
VENDORS_TABLE = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "/etc/containerd/base.json"
options.BinaryName = "/usr/bin/nvidia-container-runtime"
"""


def chips_in(listing):
    return re.findall(r"\b(?:nvidia|davinci)\d+\b", listing)


def with_class(space, name):
    body = {"metadata": {"name": name}, "handler": name}
    space.sandbox.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", body)
    return {"runtimeClassName": name}


@pytest.mark.slow
def test_docker_run_with_gpus(sandbox):
    node = Node(sandbox, DOCKER)
    guide = ("docker", "run", "--rm", "--gpus", "all", IMAGE, "nvidia-smi")
    assert "could not select device driver" in node.attempt(*guide, status=125)
    assert "run `kubexpu setup runtime`" in node.setup("check", IMAGE, status=1)

    settings = json.loads(node.shell(f"cat {DAEMON}"))
    del settings["runtimes"], settings["default-runtime"]
    node.write(DAEMON, json.dumps(settings))
    assert "Configure and restart docker" in node.setup("runtime", "--yes")
    assert node.attempt(*guide).count("A100") == 8
    assert "Nothing to change" in node.setup("runtime", "--yes")
    assert "the fault lies in Kubernetes" in node.setup("check", IMAGE)
    assert "even without cards" in node.setup("check", "localhost/none", status=1)

    def run(*flags, status=0):
        return node.attempt("docker", "run", "--rm", *flags, IMAGE, "ls", "/dev", status=status)

    assert len(chips_in(run("--gpus", "2"))) == 2
    assert len(chips_in(run("--runtime=nvidia", "-e", "NVIDIA_VISIBLE_DEVICES=5"))) == 1
    assert not chips_in(run())
    assert "names 9, and this host's chips are 0, 1" in run("--gpus", "device=9", status=125)
    assert "leave out --runtime" in run("--gpus", "all", "--runtime=runc", status=125)


@pytest.mark.slow
def test_ctr_run_and_the_runtime_class_ascend(sandbox, space):
    node = Node(sandbox, OLD_CONTAINERD)
    node.write("/etc/kubexpu/next-runtime", node.write("/run/runc-with-cards", RUNC_WITH_CARDS))
    assert "Configure and restart containerd" in node.setup("runtime", "--yes")
    node.shell(PULL)
    guide = (
        "ctr -n k8s.io run --rm --runtime io.containerd.runtime.v1.linux "
        f"--env ASCEND_VISIBLE_DEVICES=0,1 {IMAGE} ubuntu bash -c 'ls /dev; npu-smi info'"
    )
    output = node.shell(guide)
    assert chips_in(output) == ["davinci0", "davinci1"]
    assert output.count("Ascend910") == 2
    assert "the fault lies in Kubernetes" in node.setup("check", IMAGE)

    greedy = [{"name": "ASCEND_VISIBLE_DEVICES", "value": "0-15"}]
    place = {"on": node.name, **with_class(space, "ascend")}
    space.create(
        pod("two", container({ASCEND: 2}, IDLE, env=greedy), **place),
        pod("none", container({}, IDLE, env=greedy), **place),
    )
    for name, count in (("two", 2), ("none", 0)):
        space.started(name)
        assert len(chips_in(space.shell(name, "ls /dev"))) == count


@pytest.mark.slow
def test_the_runtime_class_nvidia_in_front_of_the_vendors_runtime(sandbox, space):
    node = Node(sandbox, CONTAINERD)
    node.write("/usr/bin/nvidia-container-runtime", VENDORS_RUNTIME)
    node.shell(f"cat {node.write('/run/table', VENDORS_TABLE)} >> {CONFIG}")
    assert "+enable_cdi = true" in node.setup("runtime", "--yes")

    greedy = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    place = {"on": node.name, **with_class(space, "nvidia")}
    space.create(
        pod("one", container({GPU: 1}, IDLE, env=greedy), **place),
        pod("none", container({}, IDLE, env=greedy), **place),
    )
    for name, count in (("one", 1), ("none", 0)):
        space.started(name)
        assert len(chips_in(space.shell(name, "ls /dev"))) == count
    assert node.shell("cat /run/seen").split() == ["NVIDIA_VISIBLE_DEVICES=void"] * 2

    node.setup("undo", "--yes")
    assert "kubexpu/bin" not in node.shell(f"cat {CONFIG}")
    # Kubelet takes a while to dial containerd again.
    assert len(chips_in(eventually(lambda: space.shell("one", "ls /dev")))) == 1


@pytest.mark.slow
def test_a_containerd_that_comes_back_without_cri_gets_its_old_file(sandbox, space):
    node = Node(sandbox, CONTAINERD)
    before = node.shell(f"cat {CONFIG}; cp /etc/containerd/base.json /run")
    node.write(
        "/run/before-restart",
        "#!/bin/sh\ncp /run/base.json /etc/containerd\n"
        f"grep -q kubexpu/bin {CONFIG} && rm /etc/containerd/base.json",
    )
    output = node.setup("runtime", "--yes", "--restart-seconds=10", status=1)
    node.shell("rm /run/before-restart")
    assert "its CRI plugin has not loaded" in output
    assert "it runs with them as before" in output
    assert node.shell(f"cat {CONFIG}") == before
    space.create(pod("after", container({GPU: 1}, IDLE), on=node.name))
    space.started("after")
