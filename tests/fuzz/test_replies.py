"""What comes over the network, and the files in which programs keep their state."""

import asyncio
import base64
import gzip
import io
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer, TestClient, TestServer

from benchmarks._inputs.readers import stored_pod
from benchmarks._objects import GPU
from fuzz.damage import misshapen, slips
from kubexpu.agent.kubelet.records import KubeletRecords
from kubexpu.agent.labels import plan_labels
from kubexpu.agent.ledger import Ledger
from kubexpu.errors import KubexpuError
from kubexpu.host.doctor.metrics import servers
from kubexpu.host.doctor.metrics.survey import Unseen
from kubexpu.inputs import LARGEST_STATE_BYTES
from kubexpu.kube.keys import OWNED_LABELS
from kubexpu.kube.rank_tables import LARGEST_TABLE_BYTES, read_table
from kubexpu.placement.cluster import Cluster
from kubexpu.scheduler.admission import Admission
from kubexpu.scheduler.webhook import LARGEST_REVIEW_BYTES, webhook_app

BOTTOMLESS = b'{"x":' * 3000 + b"1" + b"}" * 3000
WORDS = [*(bytes([each]) for each in b'[]{}:,"\\\0\xff-'), b"9" * 30, b'"x":' + BOTTOMLESS + b","]


def review(content, **headers):
    async def post():
        app = webhook_app(Admission(None, ["kubexpu"], "agent"), Cluster(), None)
        async with TestClient(TestServer(app)) as client:
            response = await client.post("/mutate", data=io.BytesIO(content), headers=headers)
            return response.status, await response.text()

    return asyncio.run(post())


def test_the_webhook_judges_a_pod_however_deep_it_is():
    pod = stored_pod("it") | {"depths": "HERE"}
    pod["spec"]["containers"][0]["resources"]["limits"][GPU] = "500m"
    text = json.dumps({"request": {"uid": "1", "namespace": "a", "object": pod}}).encode()
    status, answer = review(text.replace(b'"HERE"', BOTTOMLESS))
    assert (status, json.loads(answer)["response"]["allowed"]) == (200, False)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff", b'{"request":1}', b"[" * 5000], ids=range(5)
)
def test_what_is_no_review_is_a_bad_request(content):
    assert review(content) == (400, "expected an AdmissionReview")


def test_a_review_is_measured_unpacked():
    packed = gzip.compress(bytes(LARGEST_REVIEW_BYTES + 1), compresslevel=1)
    assert review(packed, **{"Content-Encoding": "gzip"})[0] == 413


def test_a_rank_table_is_measured_unpacked():
    packed = gzip.compress(bytes(2**20)) * (LARGEST_TABLE_BYTES // 2**20 + 1)
    with pytest.raises(ValueError, match="larger than 64 MiB"):
        read_table({"binaryData": {"table.json.gz": base64.b64encode(packed)}})


@pytest.mark.parametrize(
    ("part", "cause"),
    [(b" ", "larger than 1 MiB"), (BOTTOMLESS, "nested")],
    ids=["endless", "deep"],
)
def test_a_prometheus_without_end_is_given_up(monkeypatch, part, cause):
    monkeypatch.setattr(servers, "LARGEST_ANSWER_BYTES", 2**20)

    async def answer(_):
        return web.Response(body=part if cause == "nested" else part * 2**22)

    async def ask():
        async with RawTestServer(answer) as server:
            await servers.at_url(f"127.0.0.1:{server.port}").targets()

    with pytest.raises(Unseen, match=cause):
        asyncio.run(ask())


def test_a_damaged_record_of_labels_claims_none_of_the_operators(fuzz):
    @fuzz(slips(b'{"version":1,"labels":{"a":"ours"}}', WORDS))
    def _(record):
        annotations = {OWNED_LABELS: record.decode(errors="replace")}
        assert plan_labels({"a": "new"}, {"a": "theirs"}, annotations)[0] == {}


def damaged(document):
    encoded = misshapen(document).map(lambda value: json.dumps(value).encode())
    return encoded | slips(json.dumps(document).encode(), WORDS)


def test_a_damaged_ledger_file_is_read_or_set_aside_whole(fuzz, tmp_path):
    container = {"reference": "r", "vendor": "nvidia", "chips": ["GPU-0"]}
    grant = {"pod_uid": "u", "pod": "a/b", "containers": {"c": container}, "booking": {}}
    file = tmp_path / "u.json"

    @fuzz(damaged(grant))
    def _(content):
        file.write_bytes(content)
        kept = file if Ledger(tmp_path).grants else file.with_suffix(".damaged")
        assert kept.read_bytes() == content

    file.write_text(json.dumps(grant))
    assert Ledger(tmp_path).grants["u"].assignment == {"c": ("GPU-0",)}
    file.write_text(json.dumps(grant) + " " * LARGEST_STATE_BYTES)
    assert Ledger(tmp_path).grants == {}


def test_kubelets_checkpoint_is_read_or_refused_by_name(fuzz, tmp_path):
    names = {"PodUID": "u", "ContainerName": "c", "ResourceName": GPU}
    entry = names | {"DeviceIDs": {"0": ["a"]}, "AllocResp": "CgYKAUESAWI="}
    checkpoint = {"Data": {"PodDeviceEntries": [entry], "RegisteredDevices": {GPU: ["a"]}}}
    file = tmp_path / "device-plugins/kubelet_internal_checkpoint"
    file.parent.mkdir()
    file.write_text(json.dumps(checkpoint))
    assert len(KubeletRecords(tmp_path).checkpoint().entries) == 1

    @fuzz(damaged(checkpoint))
    def _(content):
        file.write_bytes(content)
        try:
            assert len(KubeletRecords(tmp_path).checkpoint().entries) <= 1
        except KubexpuError as error:
            assert str(file) in str(error)  # noqa: PT017
