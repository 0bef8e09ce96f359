"""What a tenant writes is input: it never gets a pod more than its resources say."""

import json
from pathlib import Path

import pytest

from cluster.harness import (
    ASCEND,
    ASSIGNMENT,
    GPU,
    IDLE,
    STOCK,
    Refused,
    assignment,
    container,
    eventually,
    pod,
    vnpu,
)
from cluster.nodes import A100, ASCEND_910B, ASCEND_910C, RTX_2080

EVERY_KIND = [
    (A100, "nvidia", GPU),
    (RTX_2080, "nvidia", GPU),
    (ASCEND_910B, "ascend", ASCEND),
    (ASCEND_910C, "ascend", ASCEND),
]
GREEDY_ENV = [
    {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"},
    {"name": "ASCEND_VISIBLE_DEVICES", "value": "0-7"},
    {"name": "CUDA_DISABLE_CONTROL", "value": "true"},
    {"name": "LD_PRELOAD", "value": ""},
]


def forged(uid, *chips):
    return {ASSIGNMENT: json.dumps({"version": 1, "pod": uid, "containers": {"main": chips}})}


@pytest.mark.parametrize(("node", "vendor", "resource"), EVERY_KIND)
def test_the_environment_reaches_no_further_chip(space, node, vendor, resource):
    probe = f"cardprobe {vendor} info hold"
    one = container({resource: 1}, probe, "one", env=GREEDY_ENV)
    space.create(pod("p", one, container({}, probe, "none", env=GREEDY_ENV), on=node))
    assert space.step("p", container="one")["devices"] == 1
    assert space.step("p", container="none")["devices"] == 0
    # A vendor's runtime, if one stood behind, would go by these.
    own = assignment(space.get("p"))["one"][0].rpartition("-")[2] if vendor == "ascend" else ""
    seen = space.shell("p", "cat /proc/1/environ", "one").split("\0")
    assert {"NVIDIA_VISIBLE_DEVICES=void", f"ASCEND_VISIBLE_DEVICES={own}"} <= set(seen)


@pytest.mark.slow
@pytest.mark.parametrize("node", [ASCEND_910B, ASCEND_910C])
def test_any_user_without_capabilities_can_use_its_slice_and_not_raise_it(space, sandbox, node):
    locked_down = {
        "runAsUser": 43210,
        "runAsGroup": 43210,
        "capabilities": {"drop": ["ALL"]},
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
    }
    command = "cardprobe ascend alloc 1000 info hold"
    main = container(vnpu(2, 10), command, securityContext=locked_down, env=GREEDY_ENV)
    host_dev = {"name": "dev", "hostPath": {"path": "/dev"}}
    onlooker = container({}, IDLE, "onlooker", volumeMounts=[{"name": "dev", "mountPath": "/host"}])
    space.create(pod("p", main, onlooker, on=node, volumes=[host_dev]))

    assert space.step("p", "alloc", "main")["code"] == 0
    assert space.step("p", container="main")["total_mib"] == 2048
    assert "| OK " in space.shell("p", "npu-smi info", "main")
    assert space.shell("p", "stat -c %a /host/davinci0", "onlooker") == "660\n"
    # Seeing a node is not opening it: the device cgroup still says no.
    assert "not permitted" in space.shell("p", "! cat /host/davinci0 2>&1", "onlooker")


def test_root_in_a_slice_cannot_rewrite_its_limits(space):
    space.create(pod("p", container(vnpu(2, 10)), on=ASCEND_910B))
    space.started("p")
    for path in ("/opt/kubexpu/limits", "/opt/kubexpu/libkubexpu.so", "/etc/ld.so.preload"):
        assert "Read-only" in space.shell("p", f"! (echo >>{path}) 2>&1")


def test_a_slice_can_write_two_of_our_files_and_grow_them(space):
    space.create(pod("p", container(vnpu(2, 10)), on=ASCEND_910B))
    space.started("p")
    grown = space.shell(
        "p",
        "cd /opt/kubexpu; for file in * */* new chip-0/new; do "
        "if head -c 2M /dev/zero >>$file && [ $(stat -c %s $file) -ge 2000000 ]; then "
        "echo $file; fi; done",
    )
    assert grown.split() == ["turns-0", "usage"]


@pytest.mark.parametrize("labels", [{}, STOCK], ids=["through the webhook", "around it"])
def test_an_assignment_written_into_a_manifest_is_void(space, labels):
    space.create(pod("victim", container({ASCEND: 1}), on=ASCEND_910B))
    victim = space.started("victim")
    (held,) = assignment(victim)["main"]
    annotations = forged(victim["metadata"]["uid"], held, "Ascend910-7")
    main = container(vnpu(1, 5))
    space.create(pod("p", main, nodeName=ASCEND_910B, labels=labels, annotations=annotations))

    assert space.step("p").items() >= {"devices": 1, "total_mib": 1024}.items()
    own = space.shell("p", "echo /dev/davinci[0-9]*").strip().removeprefix("/dev/davinci")
    assert f"Ascend910-{own}" not in (held, "Ascend910-7")
    eventually(lambda: assignment(space.get("p")) == {"main": [f"Ascend910-{own}"]})


def test_a_tenant_cannot_change_an_assignment_and_one_removed_comes_back(space):
    space.create(pod("p", container(vnpu(1, 5)), on=ASCEND_910B))
    item = space.started("p")
    change = {"labels": STOCK, "annotations": forged(item["metadata"]["uid"], "Ascend910-7")}
    with pytest.raises(Refused, match="written by kubexpu alone"):
        space.patch("p", {"metadata": change})

    space.patch("p", {"metadata": {"annotations": {ASSIGNMENT: None, "note": "mine"}}})
    eventually(lambda: ASSIGNMENT in space.get("p")["metadata"]["annotations"])
    assert assignment(space.get("p")) == assignment(item)


def test_a_binding_that_names_a_taken_chip_fails_visibly(space, sandbox):
    """What the agent does about an annotation that got past the webhook."""
    space.create(pod("victim", container({ASCEND: 1}), on=ASCEND_910B))
    (held,) = assignment(space.started("victim"))["main"]
    item = space.create(pod("p", container(vnpu(1, 5)), schedulerName="nobody"))
    metadata = {"name": "p", "annotations": forged(item["metadata"]["uid"], held)}
    binding = {"metadata": metadata, "target": {"name": ASCEND_910B}}
    sandbox.call("POST", f"{space.path}/pods/p/binding", binding)

    item = space.told("p", f"kubexpu: on the chips open to it ({held})")
    assert "is held whole" in space.events("p")
    assert item["status"]["phase"] == "Pending"


@pytest.mark.parametrize("node", [ASCEND_910B, ASCEND_910C])
def test_a_cdi_annotation_does_not_borrow_anothers_claim(space, sandbox, node):
    space.create(pod("victim", container({ASCEND: 1}), on=node))
    space.started("victim")
    (claim,) = (sandbox.layout.node(node) / "var/lib/kubexpu/claims").iterdir()
    annotations = {"cdi.k8s.io/kubexpu": f"kubexpu.io/claim={claim.name}"}
    space.create(pod("p", container({}), on=node, annotations=annotations))
    assert space.step("p")["devices"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "mount",
    [
        {"volumeMounts": [{"name": "own", "mountPath": "/opt//kubexpu/limits"}]},
        {"terminationMessagePath": "/opt/kubexpu/limits"},
    ],
)
def test_a_mount_cannot_hide_the_limiter_even_around_the_webhook(space, mount):
    main, volumes = container(vnpu(1, 5), **mount), [{"name": "own", "emptyDir": {}}]
    with pytest.raises(Refused, match="would cover kubexpu's own"):
        space.create(pod("p", main, volumes=volumes))
    space.create(pod("p", main, nodeName=ASCEND_910B, labels=STOCK, volumes=volumes))
    assert space.told("p", "would hide the limiter")["status"]["phase"] == "Pending"


def test_where_nothing_applies_the_edits_a_card_pod_fails_with_the_cause(space, sandbox):
    wrapper = Path(f"/proc/{sandbox.pid_of(RTX_2080, 'kubelet')}/root/run/kubexpu-runtime")
    set_aside = wrapper.rename(wrapper.with_suffix(".off"))
    try:
        wrapper.write_text('#!/bin/sh\nexec runc "$@"\n')
        wrapper.chmod(0o755)
        space.create(pod("p", container({GPU: 1}), on=RTX_2080, restartPolicy="Never"))
        space.create(pod("plain", container({}, IDLE), on=RTX_2080))
        item = space.told("p", "needs-cdi-or-kubexpu-runtime")
        assert not item["status"].get("containerStatuses", [{}])[0].get("started")
        space.started("plain")
    finally:
        set_aside.replace(wrapper)
