import asyncio
import json
import shlex
import socket
import subprocess
import sys

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer

from kubexpu.errors import UsageError
from kubexpu.host.doctor.metrics.exporters import DCGM, Instance
from kubexpu.host.doctor.metrics.monitors import attempts
from kubexpu.host.doctor.metrics.servers import at_url
from kubexpu.host.doctor.metrics.services import Door
from kubexpu.host.doctor.metrics.survey import Item, Unseen


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("localhost:9090", "http://localhost:9090"),
        (" http://localhost:9090/ ", "http://localhost:9090"),
        ("http://localhost:9090/graph?g0.expr=up", "http://localhost:9090"),
        ("https://me:secret@localhost/watch/targets#pool", "https://localhost/watch"),
    ],
)
def test_prometheuss_address_is_taken_as_people_paste_it(typed, meant):
    assert at_url(typed).name == meant


@pytest.mark.parametrize("typed", ["ftp://localhost", "http://", "localhost:port"])
def test_what_is_no_address_is_wrong_use(typed):
    with pytest.raises(UsageError, match="--prometheus"):
        at_url(typed)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(200, "<html>Log in", "JSON is malformed"), (200, "{}", "`data`"), (401, "", "HTTP 401")],
)
def test_another_program_at_that_address_is_named_as_such(status, body, cause):
    async def answer(_):
        return web.Response(status=status, text=body)

    async def ask():
        app = web.Application()
        app.router.add_get("/api/v1/targets", answer)
        async with LoopbackServer(app) as server:
            await at_url(str(server.make_url("/"))).targets()

    with pytest.raises(Unseen, match=f"does not answer /api/v1/targets as Prometheus: .*{cause}"):
        asyncio.run(ask())


def test_a_cluster_that_does_not_answer_is_no_clean_bill(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": {"token": "t"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (path := tmp_path / "config").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "kubexpu", "doctor", "metrics", "--kubeconfig", path]
        result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"no answer from {server}" in result.stderr


@pytest.mark.parametrize(
    ("choice", "widened"),
    [({}, ["watch", "cards"]), ({"matchNames": ["other"]}, ["other", "cards"])],
)
def test_the_fix_for_a_monitors_namespace_keeps_those_it_looks_in(choice, widened):
    def item(kind, namespace, spec):
        metadata = {"name": "dcgm-exporter", "namespace": namespace}
        return Item.read({"kind": kind, "metadata": metadata, "spec": spec})

    pod = item("Pod", "cards", {"containers": [{"name": "dcgm-exporter"}]})
    monitor = item(
        "PodMonitor", "watch", {"namespaceSelector": choice, "podMetricsEndpoints": [{}]}
    )
    instance = Instance(exporter=DCGM, node=item("Node", "", {}), pod=pod)
    (attempt,) = attempts(instance, pod, [Door(pod, {})], [monitor])
    (objection,) = attempt.objections
    (patch,) = json.loads(shlex.split(objection.fix.strip("`"))[-1])
    assert patch["value"] == {"matchNames": widened}
