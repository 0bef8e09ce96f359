"""Drives a sandbox as a user would: through its command line and the Kubernetes API."""

import atexit
import http.client
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import lanes
import pytest
import yaml

from kubexpu.sandbox import cards, cgroups
from kubexpu.sandbox.layout import Layout
from kubexpu.sandbox.preflight import CannotStart, check_host

IMAGE = "localhost/kubexpu-workload:latest"
ASSIGNMENT = "kubexpu.io/assignment"
STOCK = {"kubexpu.io/webhook": "ignore"}
"""Labels that leave a pod to the stock scheduler."""

IDLE = "trap exit TERM && { sleep 1d & wait; }"
"""Unlike a bare `sleep` as the first process, it ends when it is asked to."""

GPU, ASCEND = "nvidia.com/gpu", "huawei.com/Ascend910"


def require_sandbox():
    lanes.check_lane()
    try:
        check_host()
    except CannotStart as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def eventually(probe, seconds=90):
    """Returns the probe's first true result; until then it may also fail assertions."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = probe()
            assert result, f"still {result!r}"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def vnpu(gib=None, cores=None, number=1):
    amounts = {"number": number, "memory.1Gi": gib, "cores": cores}
    return {f"huawei.com/vnpu-{key}": value for key, value in amounts.items() if value is not None}


def container(limits, command="cardprobe ascend info hold", name="main", **more):
    return {
        "name": name,
        "image": IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", command if "&&" in command else f"exec {command}"],
        "resources": {"limits": limits},
        **more,
    }


def pod(name, *containers, on=None, labels=None, annotations=None, **spec):
    selector = {"kubernetes.io/hostname": on} if on else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}},
        "spec": {
            "containers": list(containers),
            "nodeSelector": selector,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            **spec,
        },
    }


def assignment(item):
    return json.loads(item["metadata"]["annotations"][ASSIGNMENT])["containers"]


class Refused(AssertionError):
    pass


class Sandbox:
    def __init__(self, directory):
        self.layout = Layout(directory)

    def command(self, *arguments, **options):
        environment = os.environ | {"KUBEXPU_SANDBOX": str(self.layout.directory)}
        return subprocess.run(
            [sys.executable, "-m", "kubexpu", *arguments],
            env=environment,
            capture_output=True,
            text=True,
            **options,
        )

    @property
    def cron_jobs(self):
        return "batch/v1" if self.layout.read_plan().minor > 20 else "batch/v1beta1"

    def up(self, *arguments):
        result = self.command("sandbox", "up", *arguments)
        assert result.returncode == 0, result.stderr

    def call(self, method, path, body=None, token=None, **query):
        pki = self.layout.pki
        tls = ssl.create_default_context(cafile=pki / "ca.crt")
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Content-Type": f"application/{kind}"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        else:
            tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")
        server = yaml.safe_load(self.layout.kubeconfig.read_text())["clusters"][0]["cluster"][
            "server"
        ]
        connection = http.client.HTTPSConnection(urlsplit(server).netloc, context=tls, timeout=60)
        try:
            connection.request(
                method, f"{path}?{urlencode(query)}", body and json.dumps(body), headers
            )
            response = connection.getresponse()
            content = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise Refused(f"the API server did not answer: {error!r}") from error
        finally:
            connection.close()
        if response.getheader("Content-Type") == "application/json":
            content = json.loads(content)
        if response.status >= 400:
            raise Refused(content["message"] if isinstance(content, dict) else content)
        return content

    def node(self, name):
        return self.call("GET", f"/api/v1/nodes/{name}")

    def label(self, node, labels):
        self.call("PATCH", f"/api/v1/nodes/{node}", {"metadata": {"labels": labels}})

    def accounts(self, node):
        """The simulated chips' own accounts."""
        return cards.accounts(self.layout.cards(node))

    def pid_of(self, leaf, word):
        """The process in one of this sandbox's cgroups that has the word among its arguments."""
        procs = Path(self.layout.read_plan().cgroups[0], leaf, "cgroup.procs")
        for pid in procs.read_text().split():
            try:
                arguments = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            except OSError:
                continue
            if word in arguments:
                return int(pid)
        return None

    def registrations(self, node):
        return (self.layout.logs / node / "agent.log").read_text().count("INFO registered")

    def on_node(self, node, script):
        result = self.command("sandbox", "exec", node, "--", "bash", "-c", script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def kill(self, leaf, word):
        """Its supervisor starts it again a second later."""
        os.kill(eventually(lambda: self.pid_of(leaf, word)), signal.SIGKILL)

    @contextmanager
    def without(self, node, service):
        """Kills a node's service, and keeps it down."""
        (held := self.layout.held(node)).mkdir(exist_ok=True)
        (held / service).touch()
        try:
            self.kill(node, service)
            eventually(lambda: not self.pid_of(node, service))
            yield
        finally:
            (held / service).unlink()

    def processes(self):
        return cgroups.processes(self.layout.read_plan().cgroups)


@contextmanager
def running(parent, nodes, *arguments):
    """A sandbox with these nodes, each a model and a runtime."""
    require_sandbox()
    sandbox = Sandbox(parent / "sandbox")
    models, runtimes = (",".join(column) for column in zip(*nodes, strict=True))
    # Pytest drops a fixture's teardown if Ctrl-C lands in another's.
    atexit.register(down := partial(sandbox.command, "sandbox", "down", check=True))
    try:
        sandbox.up("--nodes", models, "--runtime", runtimes, *arguments)
        yield sandbox
    finally:
        if sandbox.layout.logs.exists():  # For whoever looks into a failure.
            shutil.copytree(sandbox.layout.logs, parent / "logs")
        down()
        atexit.unregister(down)


class Namespace:
    def __init__(self, sandbox, name):
        self.sandbox, self.name = sandbox, name
        self.path = f"/api/v1/namespaces/{name}"

    def create(self, *items, **query):
        for item in items:
            group = "api" if item["apiVersion"] == "v1" else "apis"
            path = f"/{group}/{item['apiVersion']}/namespaces/{self.name}/{item['kind'].lower()}s"
            created = self.sandbox.call("POST", path, item, **query)
        return created

    def get(self, name):
        return self.sandbox.call("GET", f"{self.path}/pods/{name}")

    def pods(self):
        return self.sandbox.call("GET", f"{self.path}/pods")["items"]

    def patch(self, name, change):
        return self.sandbox.call("PATCH", f"{self.path}/pods/{name}", change)

    def delete(self, name, **query):
        self.sandbox.call("DELETE", f"{self.path}/pods/{name}", **query)

    def events(self, name):
        selector = f"involvedObject.name={name}"
        items = self.sandbox.call("GET", f"{self.path}/events", fieldSelector=selector)["items"]
        return "\n".join(f"{item['reason']}: {item['message']}" for item in items)

    def told(self, name, text):
        def has_event():
            assert text in self.events(name)
            return self.get(name)

        return eventually(has_event)

    def started(self, name):
        def has_started():
            item = self.get(name)
            assert item["status"]["phase"] != "Pending", self.events(name)
            return item

        item = eventually(has_started)
        assert item["status"]["phase"] != "Failed", (item["status"], self.events(name))
        return item

    def logs(self, name, container=None):
        query = {"container": container} if container else {}
        return self.sandbox.call("GET", f"{self.path}/pods/{name}/log", **query)

    def step(self, name, step="info", container=None):
        """What cardprobe printed for one step."""

        def printed():
            log = self.logs(name, container)
            assert f'"{step}"' in log, log
            return next(json.loads(line) for line in log.splitlines() if f'"{step}"' in line)

        self.started(name)
        return eventually(printed)

    def shell(self, name, script, container=None):
        where = ["-c", container] if container else []
        command = [*self.sandbox.layout.kubectl(), "-n", self.name, "exec", name, *where]
        result = subprocess.run(
            [*command, "--", "bash", "-c", script], capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def clear(self):
        for group, kinds in (
            ("apps/v1", ("deployments", "statefulsets")),
            (self.sandbox.cron_jobs, ("cronjobs",)),
            ("batch/v1", ("jobs",)),
        ):
            for kind in kinds:
                path = f"/apis/{group}/namespaces/{self.name}/{kind}"
                self.sandbox.call("DELETE", path, propagationPolicy="Background")

        def is_empty():
            self.sandbox.call("DELETE", f"{self.path}/pods", gracePeriodSeconds=1)
            return not self.pods()

        eventually(is_empty, 240)  # An old kubelet may wait for its next round of collecting.
