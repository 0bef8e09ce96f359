"""`top` and the dashboard where rights are missing, and agents or the API server are away."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import closing

import pytest
from cluster.harness import eventually
from overview.users import User, gaps_of, top, view_of

from bare.gangs import add_nodes, bound
from benchmarks._browser import serving_command
from benchmarks._objects import GPU, gpu_slice, node, pod


@pytest.mark.slow
def test_each_right_adds_to_the_picture_and_each_lack_is_named(bare, api, space, tmp_path):
    add_nodes(api, 2)
    bare.start_kubexpu()
    space.create(pod("runs", gpu_slice(4096, 30)), pod("waits", {GPU: 9}))
    space.told("waits", "FailedScheduling")
    place = eventually(lambda: bound(space).get("runs"))
    with closing(User(space, tmp_path)) as user:
        refused = top(api, user=user)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert f"pods in {space.name}" in refused.stderr

        user.allow("list", "pods", space.name)
        view = view_of(api, user=user)
        assert view["only"] == [space.name]
        assert gaps_of(view)["agents-forbidden"] == [place]
        assert {"nodes", "queues", "pods of all namespaces"} < set(gaps_of(view)["forbidden"])
        ((chip,),) = (each["chips"] for each in view["nodes"])
        memory = chip["tenants"][0]["use"]["memory_mib"]
        assert (memory["booked"], memory["used"]) == (4096, None)
        assert view["waiting"][0]["explanation"].startswith("0/2 nodes fit even when empty")

        user.allow("list", "nodes")
        user.allow("get", "nodes/proxy", resourceNames=["n0:9400"])
        view = view_of(api, user=user)
        assert (gaps_of(view)["unreachable"], gaps_of(view)["agents-forbidden"]) == (["n0"], ["n1"])
        assert view["totals"]["chips"] == 16


@pytest.mark.slow
def test_wrong_use_and_odd_text(bare, api, space):
    add_nodes(api, 1)
    space.create(pod("odd", {GPU: 9}))
    said = {"type": "PodScheduled", "status": "False", "message": "\x1b[2J[bold]x\nFaults"}
    api.call("PATCH", f"{space.path}/pods/odd/status", {"status": {"conditions": [said]}})
    assert r"\x1b[2J[bold]x\nFaults" in top(api).stdout
    missing = top(api, "--node=n7")
    assert (missing.returncode, "n7" in missing.stderr) == (1, True)
    assert top(api, "-n", "../nodes").returncode == 2


@pytest.mark.slow
def test_watching_follows_changes_and_ends_quietly(bare, api):
    command = [sys.executable, "-m", "kubexpu", "top", "--watch", "--json"]
    command.append(f"--kubeconfig={api.layout.kubeconfig}")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watching:
        try:
            counts = (json.loads(line)["totals"]["nodes"] for line in watching.stdout)
            assert next(counts) == 0
            add_nodes(api, 2)
            assert 2 in counts
        finally:
            watching.send_signal(signal.SIGINT)
        assert (watching.communicate()[1], watching.returncode) == (b"", 0)


def test_a_terminal_gets_what_fits_it_and_its_screen_back(bare, api):
    add_nodes(api, 6)
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "kubexpu", "top", "--watch", "--by=chip"]
    settings = {"TERM": "xterm", "LINES": "24", "KUBECONFIG": str(api.layout.kubeconfig)}
    with (
        os.fdopen(screen, "rb", buffering=0) as reader,
        subprocess.Popen(command, stdout=terminal, env=os.environ | settings) as watching,
    ):
        os.close(terminal)

        def read_until(mark, shown=b""):
            while mark not in shown:
                shown += reader.read(4096)

        try:
            read_until(b"more lines; choose with --node")
        finally:
            watching.send_signal(signal.SIGINT)
        read_until(b"\x1b[?1049l")
    assert watching.returncode == 0


def view_at(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url}api/view") as response:
        return json.load(response)["view"]


@pytest.mark.slow
def test_a_scheduler_whose_lease_is_old_is_said_to_be_down(bare, api):
    add_nodes(api, 1)
    leases = "/apis/coordination.k8s.io/v1/namespaces/kubexpu/leases"
    spec = {"holderIdentity": "gone", "renewTime": "2020-01-01T00:00:00.000000Z"}
    api.call("POST", leases, {"metadata": {"name": "kubexpu-scheduler"}, "spec": spec})
    assert gaps_of(view_of(api))["scheduler"] == ["kubexpu/kubexpu-scheduler"]
    api.call("DELETE", leases)
    bare.start_kubexpu()
    eventually(lambda: api.call("GET", leases)["items"])
    assert "scheduler" not in gaps_of(view_of(api))


@pytest.mark.slow
def test_the_dashboard_keeps_answering_and_says_so_while_the_api_server_is_frozen(bare, api):
    add_nodes(api, 1)
    server = bare.pid_of("kube-apiserver")
    with serving_command("dashboard", f"--kubeconfig={api.layout.kubeconfig}") as (url, _):
        os.kill(server, signal.SIGSTOP)
        try:
            stale = eventually(lambda: "stale" in gaps_of(seen := view_at(url)) and seen, 25)
        finally:
            os.kill(server, signal.SIGCONT)
        assert stale["totals"]["nodes"] == 1
        eventually(lambda: "stale" not in gaps_of(view_at(url)))


@pytest.mark.slow
def test_the_dashboard_says_when_the_api_server_is_away_and_catches_up(bare, api):
    def view():
        return view_at(url)

    add_nodes(api, 1)
    with serving_command("dashboard", f"--kubeconfig={api.layout.kubeconfig}") as (url, _):
        os.kill(bare.pid_of("kube-apiserver"), signal.SIGKILL)
        stale = eventually(lambda: "nodes" in gaps_of(seen := view()).get("stale", ()) and seen)
        assert stale["totals"]["nodes"] == 1
        eventually(lambda: not {"stale", "forbidden"} & gaps_of(view()).keys())
        api.call("POST", "/api/v1/nodes", node("late"))
        eventually(lambda: view()["totals"]["nodes"] == 2)
