"""`kubexpu verify` on a cluster. Each failure that it must find is really planted."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from contextlib import ExitStack, contextmanager

import pytest

from cluster.conftest import report_of
from cluster.harness import GPU, IDLE, IMAGE, container, eventually, pod
from cluster.nodes import A100, ASCEND_310, ASCEND_910B, ASCEND_910C, NODES, RTX_2080
from kubexpu.sandbox.registry import publish

CHECKS = {
    "node",
    "whole card",
    "kernels",
    "gang",
    "slice",
    "memory cap",
    "compute share",
    "metrics",
}
NEED_CANN = {"kernels", "memory cap", "compute share"}
HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kubexpu"
CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
MOUNT_LIST = "/etc/ascend-docker-runtime.d/base.list"
OTHER_EXPORTER = """
import os; os.environ.clear()  # Its page lists them.
from wsgiref.simple_server import demo_app, make_server
server = make_server("", 9400, demo_app)
print("listening", flush=True)
server.serve_forever()
"""


class Verifier:
    def __init__(self, space):
        self.sandbox = space.sandbox

    def command(self, *arguments):
        kubeconfig = f"--kubeconfig={self.sandbox.layout.kubeconfig}"
        return [sys.executable, "-m", "kubexpu", "verify", kubeconfig, "--seconds=1", *arguments]

    def run(self, *arguments, status):
        result = subprocess.run(self.command(*arguments), capture_output=True, text=True)
        print(result.stdout)
        assert result.returncode == status, result.stdout + result.stderr
        assert not self.leftovers()
        return result

    def report(self, *arguments, status):
        report = json.loads(self.run(*arguments, "--json", status=status).stdout)
        assert report["failed"] == bool(status)
        return report

    def leftovers(self, kinds=("api/v1/pods", "apis/batch/v1/jobs")):
        lists = (
            self.sandbox.call("GET", f"/{k}", labelSelector="kubexpu.io/verify") for k in kinds
        )
        return [item for each in lists for item in each["items"]]

    @contextmanager
    def at_work(self, *arguments):
        command = self.command(*arguments, "--seconds=200")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def on_the_card(self):
        eventually(lambda: any(chip.processes for chip in self.sandbox.accounts(A100)))


@pytest.fixture
def verify(space):
    return Verifier(space)


@pytest.fixture
def image(sandbox, tmp_path):
    """Publishes the workload's image as a function has changed it."""

    def publish_changed(change):
        registry = sandbox.layout.registry
        (layer,) = json.loads((registry / IMAGE.partition("/")[2]).read_text())["layers"]
        with tarfile.open(registry / layer["digest"]) as archive:
            archive.extractall(tmp_path / "root", filter="fully_trusted")
        (tmp_path / "root/usr/bin/cardprobe").unlink()  # Nobody's own image has it.
        change(tmp_path / "root")
        name = f"localhost/changed-{os.urandom(4).hex()}:1"
        publish(registry, name, tmp_path / "root", command=["/bin/sh"])
        return name

    return publish_changed


def found(report, verdict, node):
    checks = (check for check in report["checks"] if check["node"] == node)
    return {check["name"]: check["detail"] for check in checks if check["verdict"] == verdict}


@contextmanager
def patched(sandbox, path, change, undo):
    sandbox.call("PATCH", path, change)
    try:
        yield
    finally:
        sandbox.call("PATCH", path, undo)


def changed_hook(sandbox, **fields):
    (hook,) = sandbox.call("GET", HOOKS)["webhooks"]
    return patched(sandbox, HOOKS, {"webhooks": [hook | fields]}, {"webhooks": [hook]})


def test_both_vendors_pass_and_nothing_is_left(verify):
    result = verify.run(A100, ASCEND_910C, status=0)
    heading, *rows = (line.split("  ") for line in result.stdout.splitlines()[:3])
    assert {cell.strip().lower() for cell in heading} == CHECKS | {"name", "cards", ""}
    assert [[cell.strip() for cell in row if cell] for row in rows] == [
        [A100, "nvidia", *["passed"] * 8],
        [ASCEND_910C, "ascend", *["passed"] * 8],
    ]
    assert result.stdout.endswith("\n17 passed\n")
    assert f"Checking {A100}: gang" in result.stderr


@pytest.mark.slow
def test_it_fails_when_containers_get_a_chip_that_is_not_theirs(verify, sandbox, image):
    """With an image that has no CANN, as the agent's has none."""
    bare = image(lambda root: shutil.rmtree(root / "usr/local/Ascend"))
    sandbox.on_node(ASCEND_910B, f"mkdir -p $(dirname {MOUNT_LIST})")
    sandbox.on_node(ASCEND_910B, f"ls /dev/davinci[67] > {MOUNT_LIST}")
    try:
        report = verify.report(ASCEND_910B, "--image", bare, status=1)
    finally:
        sandbox.on_node(ASCEND_910B, f"rm {MOUNT_LIST}")
    failed, skipped = (found(report, each, ASCEND_910B) for each in ("failed", "not checked"))
    assert failed.keys() == {"whole card", "gang", "slice"}
    assert all("/dev/davinci6, /dev/davinci7" in detail for detail in failed.values())
    assert skipped.keys() == NEED_CANN
    assert all("give --image one with CANN" in detail for detail in skipped.values())


@pytest.mark.slow
def test_a_pod_that_cannot_start_gives_the_cause_from_its_events(verify):
    report = verify.report(RTX_2080, "--image", "localhost/absent:1", status=1)
    (cause,) = found(report, "failed", RTX_2080).values()
    assert 'Failed to pull image "localhost/absent:1"' in cause
    assert found(report, "not checked", RTX_2080).keys() == CHECKS - {"node", "whole card"}


@pytest.mark.parametrize(
    "stop",
    [
        signal.SIGINT,
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(signal.SIGHUP, marks=pytest.mark.slow),
    ],
)
def test_a_signal_clears_up(verify, stop):
    with verify.at_work(A100) as process:
        verify.on_the_card()
        process.send_signal(stop)
        output, errors = process.communicate(timeout=90)
    assert (process.returncode, output) == (130, "")
    assert errors.endswith("Clearing up\n")
    assert not verify.leftovers()


@pytest.mark.slow
def test_a_second_interrupt_leaves_the_rest_to_the_cluster(verify, sandbox):
    with verify.at_work(A100) as process:
        verify.on_the_card()
        (item,) = verify.leftovers(["api/v1/pods"])
        path = f"/api/v1/namespaces/kubexpu/pods/{item['metadata']['name']}"
        hold, release = ({"metadata": {"finalizers": each}} for each in (["test.io/slow"], None))
        with patched(sandbox, path, hold, release):
            process.send_signal(signal.SIGINT)
            assert "Clearing up\n" in process.stderr
            process.send_signal(signal.SIGINT)
            assert (process.wait(timeout=20), process.stderr.read()) == (130, "")
            assert not verify.leftovers(["apis/batch/v1/jobs"])
    eventually(lambda: not verify.leftovers())


@pytest.mark.slow
def test_what_a_kill_leaves_ends_by_itself(verify, sandbox):
    with verify.at_work(A100, "--timeout=15") as process:
        verify.on_the_card()
        process.kill()
    assert len(verify.leftovers()) == 2
    eventually(lambda: not verify.leftovers())


@pytest.mark.slow
def test_the_timeout_ends_it_and_says_where_it_stood(verify):
    report = verify.report(A100, "--timeout=12", "--seconds=200", status=1)
    (cause,) = found(report, "failed", A100).values()
    assert cause.startswith('the --timeout of 12 s ran out: it last printed: {"step":"work"')


@pytest.mark.slow
def test_every_node_with_cards_is_checked_by_default(verify):
    report = verify.report(status=0)
    assert report["images"] == [IMAGE]
    for node in (f"node-{number}" for number in range(len(NODES))):
        assert found(report, "passed", node).keys() == CHECKS


@pytest.mark.slow
def test_it_fails_when_the_limiter_is_not_loaded(verify, image):
    def ignore_preloads(root):
        for loader in (path for path in root.glob("usr/**/ld-linux*") if not path.is_symlink()):
            loader.write_bytes(loader.read_bytes().replace(b"ld.so.preload", b"ld.so.nothing"))

    report = verify.report(A100, ASCEND_910B, "--image", image(ignore_preloads), status=1)
    for node in (A100, ASCEND_910B):
        failed = found(report, "failed", node)
        assert failed.keys() == {"slice", "memory cap", "compute share"}
        assert "got 2176 MiB, and no refusal" in failed["memory cap"]
        assert "25% got" in failed["compute share"]


@pytest.mark.slow
def test_it_fails_when_another_program_has_the_metrics_port(verify, sandbox):
    network = f"--net=/proc/{sandbox.pid_of(RTX_2080, 'agent')}/ns/net"
    command = ["nsenter", network, sys.executable, "-c", OTHER_EXPORTER]
    with ExitStack() as stack:
        with sandbox.without(RTX_2080, "agent"):
            other = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(other.kill)
            assert other.stdout.readline()
            eventually(lambda: sandbox.node(RTX_2080)["status"]["allocatable"][GPU] == "0")
        eventually(lambda: sandbox.node(RTX_2080)["status"]["allocatable"][GPU] == "4")
        failed = found(verify.report(RTX_2080, status=1), "failed", RTX_2080)
    assert failed.keys() == {"metrics"}
    assert "kubexpu_container_memory_limit_bytes is absent" in failed["metrics"]
    eventually(lambda: sandbox.call("GET", f"/api/v1/nodes/{RTX_2080}:9400/proxy/metrics"))


@pytest.mark.slow
def test_a_busy_node_loses_no_pod_and_one_free_card_is_enough(verify, sandbox, space):
    lowly = {"metadata": {"name": "lowly"}, "value": -5}
    sandbox.call("POST", CLASSES, lowly)
    try:
        for node, cards in ((A100, 8), (RTX_2080, 3)):
            space.create(
                pod(node, container({GPU: cards}, IDLE), on=node, priorityClassName="lowly")
            )
            space.started(node)
        report = verify.report("-l", "nvidia.com/gpu.present=true", status=0)
    finally:
        sandbox.call("DELETE", f"{CLASSES}/lowly")
    assert [item["metadata"].get("deletionTimestamp") for item in space.pods()] == [None, None]
    assert found(report, "passed", A100).keys() == {"node"}
    assert "no room" in found(report, "not checked", A100)["whole card"]
    assert found(report, "passed", RTX_2080).keys() == CHECKS
    assert "2 members with 1 card" in found(report, "passed", RTX_2080)["gang"]


@pytest.mark.slow
def test_a_cordon_or_a_taint_keeps_it_off_unless_the_node_is_named(verify, sandbox):
    taints = [{"key": "dedicated", "value": "lab", "effect": "NoSchedule"}]
    cordon, uncordon = ({"spec": {"unschedulable": each}} for each in (True, None))
    taint, untaint = ({"spec": {"taints": each}} for each in (taints, None))
    with (
        patched(sandbox, f"/api/v1/nodes/{A100}", cordon, uncordon),
        patched(sandbox, f"/api/v1/nodes/{RTX_2080}", taint, untaint),
    ):
        text = verify.run("-l", "nvidia.com/gpu.present=true", status=1).stdout
        report = verify.report(A100, RTX_2080, status=0)
    assert "it is cordoned" in text
    assert "it has the taint dedicated=lab:NoSchedule" in text
    assert text.endswith("2 not checked; no card was verified\n")
    assert (
        found(report, "passed", A100).keys() == found(report, "passed", RTX_2080).keys() == CHECKS
    )


@pytest.mark.slow
def test_hard_splits_are_checked_as_what_they_are(verify, sandbox):
    def lay_out(mode, layout):
        sandbox.label(ASCEND_910B, {"kubexpu.io/split-mode": mode})
        sandbox.label(A100, {"nvidia.com/mig.config": layout})
        for node, cut in ((ASCEND_910B, mode == "hard"), (A100, layout != "all-disabled")):
            eventually(lambda: regimes(node) == {cut})  # noqa: B023

    def regimes(node):
        (inventory,) = report_of(sandbox.node(node))["inventories"]
        assert all((chip["regime"] or {}).get("most", 1) for chip in inventory["chips"])
        return {bool(chip["regime"]) for chip in inventory["chips"]}

    try:
        lay_out("hard", "all-3g.40gb")
        eventually(
            lambda: sandbox.node(A100)["status"]["allocatable"].get("nvidia.com/mig-3g.40gb")
        )
        report = verify.report(A100, ASCEND_910B, status=0)
    finally:
        lay_out(None, "all-disabled")
        sandbox.label(A100, {"nvidia.com/mig.config": None})
    assert found(report, "passed", A100).keys() == {"node", "gang", "partition", "metrics"}
    assert found(report, "passed", ASCEND_910B).keys() == CHECKS - {"compute share"}


@pytest.mark.slow
def test_it_works_where_only_other_namespaces_are_routed(verify, sandbox, space):
    chosen = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    with changed_hook(sandbox, namespaceSelector=chosen):
        report = verify.report(ASCEND_310, RTX_2080, status=0)
    assert found(report, "passed", ASCEND_310).keys() == CHECKS
    assert found(report, "passed", RTX_2080).keys() == CHECKS
    assert found(report, "passed", None) == {
        "webhook": f"a card pod in {space.name} is routed to kubexpu"
    }


@pytest.mark.slow
def test_a_webhook_that_is_not_reached_fails(verify, sandbox):
    with changed_hook(sandbox, clientConfig={"url": "https://127.0.0.1:1/mutate"}):
        report = verify.report(RTX_2080, "--timeout=1", status=1)
    assert "is left to default-scheduler" in found(report, "failed", None)["webhook"]


@pytest.mark.slow
def test_a_node_whose_agent_is_down_fails(verify, sandbox):
    with sandbox.without(RTX_2080, "agent"):
        eventually(lambda: sandbox.node(RTX_2080)["status"]["allocatable"][f"{GPU}.shared"] == "0")
        report = verify.report(RTX_2080, status=1)
    assert "is its agent running?" in found(report, "failed", RTX_2080)["node"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("node-99", 2, "the cluster has no node 'node-99'"),
        ("-l a=b=c", 2, "--selector is not a label selector"),
        ("-l a=b", 1, "found no cards on the 0 nodes that 'a=b' selects"),
        ("-n absent", 1, 'cannot work in absent: namespaces "absent" not found'),
    ],
)
def test_a_wrong_choice_is_named(verify, arguments, status, cause):
    assert cause in verify.run(*arguments.split(), status=status).stderr
