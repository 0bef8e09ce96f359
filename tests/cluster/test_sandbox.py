"""The sandbox is an ordinary Kubernetes, shut in."""

import json
from pathlib import Path

from cluster.harness import IDLE, IMAGE, container, eventually, pod
from cluster.nodes import A100, ASCEND_910B, NODES
from kubexpu.model.quantity import parse_quantity
from kubexpu.sandbox import cards


def test_nodes_report_the_simulated_servers_size(sandbox):
    for number, (model, _) in enumerate(NODES):
        capacity, server = sandbox.node(f"node-{number}")["status"]["capacity"], cards.server(model)
        assert int(capacity["cpu"]) == server.cpus
        assert parse_quantity(capacity["memory"]) == server.memory_gib * 1024**3


def test_logs_exec_config_maps_and_service_accounts_work(space, sandbox):
    settings = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "c"},
        "data": {"k": "v\n"},
    }
    main = container({}, f"cat /c/k && {IDLE}", volumeMounts=[{"name": "c", "mountPath": "/c"}])
    volumes = [{"name": "c", "configMap": {"name": "c"}}]
    space.create(settings, pod("p", main, volumes=volumes, automountServiceAccountToken=True))
    space.started("p")
    eventually(lambda: space.logs("p") == "v\n")

    connect = "exec 3<>/dev/tcp/$KUBERNETES_SERVICE_HOST/$KUBERNETES_SERVICE_PORT"
    token = space.shell(
        "p", f"{connect} && cat /var/run/secrets/kubernetes.io/serviceaccount/token"
    )
    review = sandbox.call(
        "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"spec": {}}, token
    )
    assert review["status"]["userInfo"]["username"] == f"system:serviceaccount:{space.name}:default"


def test_the_node_proxy_reaches_kubelet(sandbox):
    assert sandbox.call("GET", f"/api/v1/nodes/{A100}/proxy/healthz") == "ok"


def test_pods_reach_other_nodes_and_no_namespace_has_a_route_out(space, sandbox):
    space.create(pod("p", container({}, IDLE), on=A100))
    space.started("p")
    (address,) = (
        each["address"]
        for each in sandbox.node(ASCEND_910B)["status"]["addresses"]
        if each["type"] == "InternalIP"
    )
    space.shell("p", f"exec 3<>/dev/tcp/{address}/10250")

    tables = [space.shell("p", "cat /proc/net/route")]
    for leaf, word in (("hub", "etcd"), (A100, "kubelet")):
        tables.append(Path(f"/proc/{sandbox.pid_of(leaf, word)}/net/route").read_text())
    for table in tables:
        destinations = [line.split()[1] for line in table.splitlines()[1:]]
        assert destinations
        # Hexadecimal and little-endian: all lie within 10.200.0.0/14.
        assert all(each[4:] in ("C80A", "C90A") for each in destinations), table


def test_kubectl_takes_standard_input_and_passes_on_its_status(space, sandbox):
    manifest = json.dumps(pod("p", {"name": "main", "image": IMAGE, "command": ["true"]}))
    kubectl = ("sandbox", "kubectl", "--", "-n", space.name)
    assert sandbox.command(*kubectl, "apply", "-f", "-", input=manifest).stdout == "pod/p created\n"
    assert sandbox.command(*kubectl, "get", "pod", "absent").returncode == 1


def test_a_second_up_is_refused_and_harms_nothing(sandbox):
    result = sandbox.command("sandbox", "up", "--nodes", "a100")
    assert (result.returncode, "already up" in result.stderr) == (1, True)
    assert sandbox.node(A100)
