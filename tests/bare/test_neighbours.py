"""Our running scheduler takes up a pod when what it waits for comes."""

from cluster.harness import eventually

from benchmarks._objects import GPU, node, pod
from kubexpu.kube.affinity import REQUIRED

HOST = "kubernetes.io/hostname"


def test_a_pod_follows_its_partner_and_replicas_spread(bare, api, space):
    for name in "abc":
        api.call("POST", "/api/v1/nodes", node(name))
    bare.start_kubexpu()

    def term(app):
        return {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}

    space.create(pod("follower", {GPU: 1}, affinity={"podAffinity": {REQUIRED: [term("db")]}}))
    space.told("follower", "no pod matches the affinity for app=db")
    space.create(pod("partner", {}, labels={"app": "db"}, nodeName="c"))
    eventually(lambda: space.get("follower")["spec"].get("nodeName") == "c")

    spread = [term("web") | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    replica = {"labels": {"app": "web"}, "topologySpreadConstraints": spread}
    space.create(*(pod(f"web-{number}", {GPU: 1}, **replica) for number in range(6)))

    def hosts():
        replicas = (item for item in space.pods() if item["metadata"]["name"].startswith("web"))
        return sorted(item["spec"].get("nodeName", "") for item in replicas)

    eventually(lambda: hosts() == [*"aabbcc"])
