import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks._objects import CARD_MIB, GPU, gpu_slice, gpus, node, pod
from kubexpu.cli.main import app
from kubexpu.errors import KubexpuError, UsageError
from kubexpu.kube import snapshot
from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.gangs import INDEX_KEYS, NEARNESS_KEYS, QUEUE_KEYS, TASK_KEYS
from kubexpu.kube.nodes import NODES
from kubexpu.kube.pods import PODS
from kubexpu.kube.queues import QUEUES
from kubexpu.kube.redaction import redact_pod

NOW = 1_800_000_000
VERSION_1 = Path(__file__).with_name("snapshot-1.json")


def stored(item, namespace="default", age=5, chips=None):
    name = item["metadata"]["name"]
    created = datetime.fromtimestamp(NOW - age, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    item["metadata"] |= {
        "namespace": namespace,
        "uid": namespace + name,
        "creationTimestamp": created,
    }
    for container in item["spec"]["containers"]:
        container["resources"]["requests"] = container["resources"]["limits"]
    if chips:
        item["metadata"]["annotations"] |= assignment_annotation(namespace + name, {"main": chips})
    return item


def members(gang, count, cards, **more):
    marks = {"kubexpu.io/gang": str(count), "kubexpu.io/gang-name": gang}
    return [
        stored(pod(f"{gang}-{n}", {GPU: cards}, annotations=marks), **more) for n in range(count)
    ]


def cluster(*waiting, queues=()):
    """A large node with 18 GiB left on its one card, and a small one that is idle."""
    small = node("small", gpus("small", 2), taints=[{"key": "lab", "effect": "NoSchedule"}])
    tenant = pod("tenant", gpu_slice(CARD_MIB - 18 * 1024), nodeName="large")
    objects = {
        NODES: [node("large", gpus("large", 1)), small],
        PODS: [stored(tenant, chips=("GPU-large-0",)), *waiting],
        QUEUES: list(queues),
    }
    return {"version": 1, "taken": NOW, "lease": None, "objects": objects}


@pytest.fixture
def explain(tmp_path):
    def run(content, *arguments):
        path = tmp_path / "snapshot.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        command = ["explain", f"--snapshot={path}", *arguments]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_each_kind_of_node_gets_its_rule_with_numbers(explain):
    text = explain(cluster(stored(pod("big", gpu_slice(24 * 1024)))), "big")

    assert text.splitlines()[:3] == [
        "The pod default/big waits, and fits when others end.",
        "0/2 nodes fit now.",
        "It would fit large with 18 GiB on chip 0.",
    ]
    assert re.search(
        r"large \(1 x A100\): cards, for now\n  large: .*24 GiB.*chip 0, has 18 GiB", text
    )
    assert "small (2 x A100): taints, always\n  small: has the taint lab:NoSchedule" in text


@pytest.mark.parametrize(
    ("item", "verdict", "words"),
    [
        (pod("it", {GPU: 1}), "later", "0/2 nodes fit now"),
        (pod("it", {GPU: 3}), "never", "even when empty"),
        (pod("it", gpu_slice(CARD_MIB + 1)), "never", "even when empty"),
        (pod("it", gpu_slice(1024)), "fits", "would start on large; main gets GPU-large-0"),
        (pod("it", {GPU: 1}, nodeName="small"), "placed", "It is on small"),
        (pod("it", {GPU: 1}, schedulingGates=[{"name": "a"}]), "held", "scheduling gates"),
        (pod("it", {GPU: 1}, schedulerName="third"), "held", "the scheduler third"),
        (pod("it", gpu_slice(1), schedulerName="default-scheduler"), "held", "did not see this"),
        (pod("it", {GPU: 1}, resourceClaims=[{"name": "a"}]), "never", "resource claims"),
    ],
)
def test_never_is_told_from_later(explain, item, verdict, words):
    answer = explain(cluster(stored(item)), "it", "--json")

    assert answer["verdict"] == verdict
    assert words in answer["summary"]


def test_a_gang_is_told_how_many_fit_and_who_is_ahead(explain):
    content = cluster(stored(pod("older", {GPU: 2}), age=9), *members("train", 2, 1))
    content["objects"][NODES][1] = node("small", gpus("small", 2))
    content["objects"][PODS].append(stored(pod("busy", {GPU: 1}, nodeName="small")))

    answer = explain(content, "gang/train", "--json")

    assert (answer["members_needed"], answer["members_fitting"]) == (2, 1)
    assert (answer["verdict"], answer["ahead"]) == ("later", ["the pod default/older"])
    assert explain(content, "train-1", "--json")["summary"] == answer["summary"]


def test_a_queue_lists_its_use_and_its_jobs_in_order(explain):
    queue = {"metadata": {"name": "default"}, "spec": {"capability": {GPU: 1}}}
    waiting = [stored(pod("young", {GPU: 1}), age=1), stored(pod("old", {GPU: 2}), age=9)]

    text = explain(cluster(*waiting, queues=[queue]), "queue/default")

    assert "It has 2 jobs waiting" in text
    assert re.search(r"nvidia.com/gpu: used 0.7\d*, .*at most 1", text)
    assert re.search(r"1\. the pod default/old .*\n2\. the pod default/young ", text)


def test_a_name_in_two_namespaces_needs_one_of_them(explain):
    content = cluster(*(stored(pod("twin", {GPU: 1}), space) for space in "ab"))

    with pytest.raises(UsageError, match="in each of a, b; choose one with -n"):
        explain(content, "twin")
    with pytest.raises(KubexpuError, match="no pod twin in the namespace c; try -n a"):
        explain(content, "twin", "-n", "c")
    assert explain(content, "b/twin") == explain(content, "pod/twin", "-n", "b")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_snapshot_opens_however_it_was_saved(explain, encoding):
    content = VERSION_1.read_text().replace("\n", "\r\n").encode(encoding)

    assert explain(content, "big", "--json")["change"] == "It would fit large with 18 GiB on chip 0"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is not a snapshot"),
        (b'{"kind": "List", "items": []}', "is not a snapshot.*version"),
        (b'{"version": 1, "taken": 1, "lease": null, "objects": {"a": [', "truncated"),
        (b'{"version": 2}', "format version 2; use a newer kubexpu"),
        (b"[" * 100_000, "is not a snapshot"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_snapshot_is_refused_by_name(explain, content, words):
    with pytest.raises(KubexpuError, match=f"snapshot.json .*{words}"):
        explain(content, "big")


def test_a_file_past_the_limit_is_refused(explain, monkeypatch):
    monkeypatch.setattr(snapshot, "LARGEST_FILE_BYTES", 10)
    with pytest.raises(KubexpuError, match="larger than a snapshot may be"):
        explain(cluster(), "tenant")


def test_a_damaged_item_is_left_out_and_named(explain):
    answer = explain(cluster({"metadata": {}}), "tenant", "--json")

    assert answer["verdict"] == "placed"
    assert "Item 1 of /api/v1/pods is left out" in answer["notes"][-1]


def test_every_annotation_that_a_reader_names_survives_redaction():
    package = Path(snapshot.__file__).parents[1]
    dialects = "".join(path.read_text() for path in (package / "model/dialects").glob("*.py"))
    keys = {*QUEUE_KEYS, *TASK_KEYS, *INDEX_KEYS, *NEARNESS_KEYS}
    keys |= set(re.findall(r'"([a-z.]+\.(?:com|io|sh)/[\w.-]+)"', dialects))
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "env"}

    item = redact_pod(pod("it", {}, annotations=dict.fromkeys(keys, "1") | applied))

    assert item["metadata"]["annotations"].keys() == keys


@pytest.mark.parametrize("content", [None, "", "words", "[1]", "{a: [", "current-context: a"])
def test_a_bad_kubeconfig_is_named(tmp_path, content):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)

    with pytest.raises(KubexpuError, match=f"cannot read the kubeconfig {path}: "):
        CliRunner().invoke(app, ["explain", "a", f"--kubeconfig={path}"], catch_exceptions=False)
