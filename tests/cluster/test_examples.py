"""The manifests in examples/, as they are written."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from cluster.harness import IMAGE, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
TORCH = Path(sys.prefix, "torch")


def example(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())


def run_to_the_end(space, job):
    """Its two pods and what they printed, by rank."""
    space.create(job)

    def ended():
        pods = [each for each in space.pods() if each["status"]["phase"] in ("Succeeded", "Failed")]
        return (
            pods if len(pods) == 2 or any(p["status"]["phase"] == "Failed" for p in pods) else None
        )

    pods = sorted(eventually(ended, seconds=150), key=lambda each: each["metadata"]["name"])
    logs = [space.logs(each["metadata"]["name"]) for each in pods]
    assert [each["status"]["phase"] for each in pods] == ["Succeeded"] * 2, logs
    return pods, logs


@pytest.mark.slow
def test_the_ascend_job_prints_one_table_of_16_chips(space):
    _, logs = run_to_the_end(space, example("ascend-rank-table"))
    assert logs[0] == logs[1]
    assert [len(server["device"]) for server in json.loads(logs[0])["server_list"]] == [8, 8]


@pytest.mark.slow
def test_pytorch_finishes_an_all_reduce_across_two_nodes(space):
    assert TORCH.exists(), "run scripts/setup --all"
    job = example("pytorch-all-reduce")
    spec = job["spec"]["template"]["spec"]
    # The sandbox has no registry, so the host's Python stands in for the image's.
    python = Path(sys.executable).resolve()
    paths = {"usr": "/usr", "torch": str(TORCH)}
    if not python.is_relative_to("/usr"):
        paths["python"] = os.path.realpath(sys.base_prefix)
    spec["volumes"] = [{"name": name, "hostPath": {"path": path}} for name, path in paths.items()]
    spec["containers"][0] |= {
        "image": IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "command": [str(python), "-c"],
        "env": [{"name": "PYTHONPATH", "value": str(TORCH)}],
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in paths.items()
        ],
    }
    pods, logs = run_to_the_end(space, job)
    assert len({each["spec"]["nodeName"] for each in pods}) == 2
    for rank, log in enumerate(logs):
        assert f"rank {rank} of 2: the sum is 3" in log
