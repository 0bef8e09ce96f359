import subprocess
import sys
from pathlib import Path

from benchmarks._objects import GPU, node, pod

EXAMPLE = Path(__file__).parents[2] / "examples/policy"
PRICE = "example.com/cents-per-kwh"


def test_the_example_steers_pods_once_installed_and_is_skipped_when_it_raises(
    bare, api, space, tmp_path
):
    install = ["uv", "pip", "install", "-q", "--no-build-isolation", f"--python={sys.executable}"]
    subprocess.run([sys.executable, "-m", *install, f"--target={tmp_path}", EXAMPLE], check=True)
    for name, cents in {"a": "30", "b": "8", "c": "20"}.items():
        api.call("POST", "/api/v1/nodes", node(name, labels={PRICE: cents}))
    batch = {"work": "batch"}
    space.create(pod("first", {GPU: 1}), pod("steered", {GPU: 1}, labels=batch))
    bare.start_kubexpu(environment={"PYTHONPATH": str(tmp_path)})

    assert space.told("first", "Assigned")["spec"]["nodeName"] == "a"
    assert space.told("steered", "Assigned")["spec"]["nodeName"] == "b"

    api.call("POST", "/api/v1/nodes", node("d", labels={PRICE: "free", "new": "yes"}))
    space.create(pod("unsteered", {GPU: 1}, labels=batch, nodeSelector={"new": "yes"}))

    space.told("unsteered", "PolicyFailed: The policy cheap-power was skipped: ValueError")
    space.told("unsteered", "Assigned")
