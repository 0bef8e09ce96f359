from cluster.harness import eventually

from benchmarks._objects import GPU, node, pod


def test_both_schedulers_bind(bare, api, space):
    api.call("POST", "/api/v1/nodes", node("a"))
    space.create(pod("ours", {GPU: 1}), pod("stock", {GPU: 1}, schedulerName="default-scheduler"))
    bare.start_kubexpu()
    bare.start_stock_scheduler({})
    eventually(lambda: all(item["spec"].get("nodeName") for item in space.pods()), 30)
