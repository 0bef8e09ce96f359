"""Installs the chart on a sandbox with real Helm."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import yaml
from cluster.harness import ASCEND, IDLE, Namespace, container, eventually, pod, running

from kubexpu.chart import chart_path
from kubexpu.sandbox.helm import NEWEST_HELM, fetch_helm, helm_command

ENFORCE = "pod-security.kubernetes.io/enforce"
HOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kubexpu"


@contextmanager
def without_kubexpu(parent, nodes, images, *arguments):
    """A sandbox whose nodes, each a model and a runtime, have these archives' images."""
    with running(parent, nodes, "--without-kubexpu", *arguments) as sandbox:
        for archive in images:
            result = sandbox.command("sandbox", "load", str(archive))
            assert result.returncode == 0, result.stderr
        yield sandbox


def new_space(sandbox, name, level="privileged", **labels):
    metadata = {"name": name, "labels": labels | ({ENFORCE: level} if level else {})}
    sandbox.call("POST", "/api/v1/namespaces", {"metadata": metadata})
    space = Namespace(sandbox, name)
    eventually(lambda: sandbox.call("GET", f"{space.path}/serviceaccounts/default"))
    return space


def is_routed(space):
    probe = space.create(pod("probe", container({ASCEND: 2}, IDLE)), dryRun="All")
    return probe["spec"]["schedulerName"] == "kubexpu"


@contextmanager
def always_routed(space):
    """Keeps offering the API server a card pod, none of which may miss the webhook."""
    answers, is_over = [], threading.Event()

    def ask():
        while not is_over.wait(0.1):
            answers.append(is_routed(space))

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            yield
        finally:
            is_over.set()
    asking.result()
    assert set(answers) == {True}, f"{answers.count(False)} of {len(answers)} pods missed it"


def kubectl(sandbox, *arguments):
    result = subprocess.run([*sandbox.layout.kubectl(), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def render(*options):
    """The chart's objects by kind and name, with no cluster."""
    command = [fetch_helm(), "template", "kubexpu", chart_path(), "-n", "kubexpu", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ValueError(result.stderr)
    items = filter(None, yaml.load_all(result.stdout, yaml.CSafeLoader))
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


class Release:
    def __init__(self, sandbox, namespace="kubexpu", helm=NEWEST_HELM):
        self.sandbox, self.space = sandbox, Namespace(sandbox, namespace)
        self._helm = [*helm_command(sandbox.layout, fetch_helm(major=helm)), "-n", namespace]

    def helm(self, *arguments, status=0):
        result = subprocess.run([*self._helm, *arguments], capture_output=True, text=True)
        output = result.stdout + result.stderr
        assert result.returncode == status, output + self.troubles()
        return output

    def install(self, *settings, status=0):
        return self._apply("install", "--create-namespace", settings, status)

    def upgrade(self, *settings):
        return self._apply("upgrade", "--reuse-values", settings, 0)

    def rollback(self):
        self.helm("rollback", "kubexpu", "--wait", "--timeout=120s")
        self.settled()

    def uninstall(self):
        self.helm("uninstall", "kubexpu", "--timeout=120s")

    def pods(self, component):
        selector = f"app.kubernetes.io/component={component}"
        return self.sandbox.call("GET", f"{self.space.path}/pods", labelSelector=selector)["items"]

    def settled(self):
        """Only this revision's pods are left, and each agent's node offers its cards."""
        for name in ("daemonset/kubexpu-agent", "deployment/kubexpu-scheduler"):
            kubectl(self.sandbox, "-n", self.space.name, "rollout", "status", "--timeout=2m", name)
        eventually(lambda: not any("deletionTimestamp" in p["metadata"] for p in self.space.pods()))
        for agent in self.pods("agent"):
            eventually(lambda agent=agent: self._offers_cards(agent["spec"]["nodeName"]))

    def is_installed(self):
        return "kubexpu" in self.helm("list", "--short").split()

    def token_of(self, component, item):
        """One such as kubelet gives that pod."""
        path = f"{self.space.path}/serviceaccounts/kubexpu-{component}/token"
        bound = {"apiVersion": "v1", "kind": "Pod", "name": item["metadata"]["name"]}
        return self.sandbox.call("POST", path, {"spec": {"boundObjectRef": bound}})["status"][
            "token"
        ]

    def troubles(self):
        command = [*self.sandbox.layout.kubectl(), "-n", self.space.name]
        questions = (
            ["get", "pods,events"],
            ["logs", "-l", "app.kubernetes.io/name=kubexpu", "--prefix", "--all-containers"],
        )
        answers = (subprocess.run([*command, *each], capture_output=True) for each in questions)
        return "".join(answer.stdout.decode() for answer in answers)

    def _apply(self, verb, option, settings, status):
        values = (f"--set={each}" for each in settings)
        arguments = (verb, "kubexpu", str(chart_path()), option, "--wait", "--timeout=120s")
        output = self.helm(*arguments, *values, status=status)
        if status == 0:
            self.settled()
        return output

    def _offers_cards(self, name):
        node = self.sandbox.node(name)
        report = json.loads(node["metadata"]["annotations"].get("kubexpu.io/inventory", "{}"))
        offered = node["status"]["allocatable"]
        return any(
            offered.get(each["resource"], "0") != "0" for each in report.get("inventories", ())
        )
