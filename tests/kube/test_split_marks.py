"""What the webhook and `check` make of the marks that choose a hard split."""

import asyncio
import io
import json

import pytest
from aiohttp.test_utils import TestClient, TestServer
from launch.test_declarations import admission
from model.pods import spec

from kubexpu.kube.checking import Finding, check_file
from kubexpu.kube.keys import ASSIGNMENT
from kubexpu.placement.cluster import Cluster
from kubexpu.scheduler.admission import Denied
from kubexpu.scheduler.webhook import webhook_app

SLICE = "hw/vnpu-number: 1, hw/vnpu-cores: 5"


def pod(limits, labels, **annotations):
    metadata = {"name": "p", "labels": labels, "annotations": annotations}
    return {"kind": "Pod", "metadata": metadata, "spec": spec(limits)}


async def reviewed(item):
    review = {"request": {"uid": "u", "namespace": "default", "object": item}}
    async with TestClient(TestServer(webhook_app(admission(), Cluster(), None))) as client:
        reply = await client.post("/mutate", json=review)
        return (await reply.json())["response"]


@pytest.mark.parametrize(
    ("limits", "labels", "warning"),
    [
        ("hw/npu-core: 2", {"vnpu-level": "mid"}, "'mid', which is ignored; write one of low, "),
        ("hw/npu-core: 4", {"vnpu-dvpp": "true"}, "write one of yes, no, null"),
        (SLICE, {"huawei.com/vnpu-mode": "Hard"}, "write one of soft, hard"),
        (SLICE, {"vnpu-level": "high"}, None),
        ("hw/Ascend910: 1", {"vnpu-level": ""}, None),
        ("hw/Ascend310P-2c: 2", {}, None),
    ],
)
def test_an_unknown_value_earns_a_warning_and_no_refusal(limits, labels, warning):
    item = pod(limits, labels)
    response = asyncio.run(reviewed(item))
    assert response["allowed"]
    warnings = response.get("warnings", [])
    assert [warning in each for each in warnings] == ([True] if warning else [])
    results = check_file(io.BytesIO(json.dumps(item).encode()))
    notes = [(each.message, each.refused) for each in results if isinstance(each, Finding)]
    assert notes == [(each, False) for each in warnings]


def test_only_an_edit_that_would_choose_another_template_is_denied():
    def edit(limits, level):
        new, old = (pod(limits, it, **{ASSIGNMENT: "{}"}) for it in ({"vnpu-level": level}, {}))
        admission().check_pod_update(new, old, "user")

    edit("nv/gpu: 1", "high")
    edit("hw/Ascend910: 1", "high")
    edit(SLICE, "low")
    with pytest.raises(Denied, match="vnpu-level chose this pod's template"):
        edit(SLICE, "high")
