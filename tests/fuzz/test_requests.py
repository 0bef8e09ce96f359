"""Manifests, quantities, and the annotations of pods and nodes."""

import io
import json
import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
import yaml
from hypothesis import strategies as st

import kubexpu
from benchmarks._inputs.readers import stored_pod
from benchmarks._objects import GPU, gpus, node
from fuzz.damage import ANY_JSON, ODD_TEXTS, misshapen, slips
from kubexpu.errors import UsageError
from kubexpu.host.run.share import parse_share
from kubexpu.inputs import MAX_DEPTH, decode_objects
from kubexpu.kube.checking import Finding, check_file
from kubexpu.kube.cordons import CORDONS
from kubexpu.kube.documents import read_documents
from kubexpu.kube.gangs import INDEX_KEYS, NEARNESS_KEYS, QUEUE_KEYS, TASK_KEYS
from kubexpu.kube.keys import NODE_REPORT
from kubexpu.kube.nodes import read_node
from kubexpu.kube.pods import read_pod
from kubexpu.kube.resources import read_demand
from kubexpu.model.dialects import InvalidRequest, vet
from kubexpu.model.dialects.table import VENDOR_OF
from kubexpu.model.quantity import InvalidQuantity, parse_quantity
from kubexpu.placement.jobs.planner import Planner
from kubexpu.placement.jobs.roster import Roster, Terms

JOB = """\
kind: List
items:
- kind: Job
  metadata: {name: train, annotations: {kubexpu.io/gang: all, kubexpu.io/framework: pytorch}}
  spec:
    parallelism: 2
    template:
      metadata:
        labels: {huawei.com/scheduler.softShareDev.aicoreQuota: "50"}
        annotations: {nvidia.com/use-gputype: A100, huawei.com/schedule_policy: chip2-node16}
      spec:
        nodeSelector: {accelerator-type: module-a3-16}
        initContainers:
        - &first
          name: first
          resources:
            limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 3k}
        containers:
        - <<: *first
          name: second
          volumeMounts: [{mountPath: /data}]
        - name: third
          resources: {limits: {huawei.com/Ascend910: 2}, requests: {huawei.com/Ascend910: 2}}
"""
YAML_WORDS = [
    *"[]{}:,-?#'\"|>&*!%\t\n\r\0\x85\u2028\ufeff\u00a0",
    *(
        "\n---\n",
        "*first",
        "&first ",
        "<<: ",
        "? ",
        "- ",
        ": ",
        "0x_",
        "2027-13-45",
        ".inf",
        "1:30",
    ),
    *(f"!!{tag} " for tag in ("set", "omap", "pairs", "binary", "merge", "value")),
    *(f"!!{tag} " for tag in ("int", "float", "bool", "map", "seq", "str")),
]
AMOUNTS = st.sampled_from(["0", "1", "2", "3", "8", "50", "100", "101", "3k", "16Gi", "1E", "9e30"])


def annotation_keys():
    package = Path(kubexpu.__file__).parent
    source = "".join(f.read_text() for d in ("kube", "model") for f in (package / d).rglob("*.py"))
    keys = set(re.findall(r'"([a-z0-9.-]+\.(?:com|io|sh|org)/[\w.-]+)"', source)) - VENDOR_OF.keys()
    return sorted(keys | {*INDEX_KEYS, *NEARNESS_KEYS, *QUEUE_KEYS, *TASK_KEYS})


def check(text):
    for result in check_file(io.BytesIO(text.encode())):
        if isinstance(result, Finding):
            assert "; " in result.message, "it says how to mend it"
            assert 1 <= (result.line or 1) <= len(text.splitlines()) + 1
        else:
            assert result.request.cards >= 1


def test_a_manifest_with_slips_is_read_or_refused_by_line(fuzz):
    fuzz(slips(JOB, YAML_WORDS), examples=150)(check)


def test_a_manifest_of_any_shape_is_read_or_refused_by_line(fuzz):
    fuzz(misshapen(yaml.safe_load(JOB)).map(lambda value: json.dumps(value, indent=1)))(check)


def test_what_other_libraries_write_is_read_back(fuzz):
    @fuzz(
        ANY_JSON,
        st.sampled_from([json.dumps, yaml.safe_dump]),
        st.sampled_from(["utf-8", "utf-16"]),
    )
    def _(value, dump, encoding):
        (document,) = read_documents(io.BytesIO(dump({"a": value}).encode(encoding)))
        assert document.value == {"a": value}


def test_an_object_too_deep_for_python_loses_only_its_depths(fuzz):
    @fuzz(ANY_JSON, st.text('[]{}"\\a', max_size=6), examples=10)
    def _(value, text):
        depths = f"[{json.dumps(text)}," * 3000 + "1" + "]" * 3000
        kept = None
        for _ in range(MAX_DEPTH - 1):
            kept = [text, kept]
        content = f'{{"before":{json.dumps(value)},"deep":{depths},"after":{json.dumps(text)}}}'
        assert decode_objects(content.encode()) == {"before": value, "deep": kept, "after": text}


def test_a_quantity_agrees_with_decimal_arithmetic(fuzz):
    scales = {
        "": 1,
        "m": Fraction(1, 1000),
        "k": 1000,
        "E": 10**18,
        "Mi": 2**20,
        "e-2": Fraction(1, 100),
    }

    @fuzz(st.text("0123456789.+-_", max_size=6), st.sampled_from(sorted(scales)))
    def _(number, suffix):
        if re.fullmatch(r"[+-]?[0-9]*\.?[0-9]*", number) and re.search("[0-9]", number):
            assert parse_quantity(number + suffix) == Fraction(Decimal(number)) * scales[suffix]
        else:
            with pytest.raises(InvalidQuantity, match="is not a quantity"):
                parse_quantity(number + suffix)


def test_a_share_on_the_command_line_is_sound_or_refused_by_its_flag(fuzz):
    word = AMOUNTS | st.sampled_from([*ODD_TEXTS, "9" * 5000, "50%", "8GB", "1e3Mi"])

    @fuzz(st.just("1") | word, st.none() | word, st.none() | word)
    def _(cards, memory, cores):
        try:
            share = parse_share(cards, memory, cores)
        except UsageError as error:
            assert re.search("--(cards|memory|cores)", str(error))  # noqa: PT017
        else:
            assert share.cards >= 1
            assert 0 <= share.core_percent <= 100
            assert share.memory_mib is None or share.memory_mib >= 1


def plan(a_node, a_pod):
    roster = Roster(Terms(), lambda: 2e9)
    roster.set(a_node)
    roster.set(a_pod)
    planner = Planner(roster)
    while planner.step():
        pass


def test_whatever_a_tenant_writes_is_planned_and_what_the_webhook_passes_is_valid(fuzz):
    words = ["2", "8", "hard", "soft", "false", "spread", "binpack", "pytorch", "A100", *ODD_TEXTS]
    marks = st.dictionaries(st.sampled_from(annotation_keys()), st.sampled_from(words), max_size=6)
    usual = st.sampled_from([GPU, "nvidia.com/gpumem", "nvidia.com/gpucores", "cpu", "memory"])
    names = usual | st.sampled_from(sorted(VENDOR_OF))

    @fuzz(marks, st.dictionaries(names, AMOUNTS, min_size=1, max_size=2), examples=100)
    def _(annotations, limits):
        item = stored_pod("it")
        item["metadata"]["annotations"] = annotations
        item["spec"]["containers"][0]["resources"] = {"limits": limits, "requests": limits}
        pod = read_pod(item)
        plan(read_node(node("n")), pod)
        try:
            requests = vet(item["metadata"], item["spec"])
        except InvalidRequest:
            return
        assert [each.cards for each in pod.requests] == [each.cards for each in requests]


def test_a_damaged_report_marks_its_node_and_stops_no_planning(fuzz):
    report = json.loads(node("n", gpus("n", 2))["metadata"]["annotations"][NODE_REPORT])
    report["inventories"][0]["topology"] = {"group_size": 2, "counts": [1, 2], "links": [[], [100]]}
    cordons = {"version": 1, "reasons": {"GPU-n-1": "fan"}}

    @fuzz(misshapen({NODE_REPORT: report, CORDONS: cordons}), examples=100)
    def _(annotations):
        item = node("n", gpus("n", 2))
        item["metadata"]["annotations"] = {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in annotations.items()
        }
        read = read_node(item)
        assert not read.invalid or (NODE_REPORT in read.invalid and not read.report.inventories)
        plan(read, read_pod(stored_pod("it")))


def test_a_pods_demand_is_the_most_that_runs_at_any_moment(fuzz):
    requests = st.dictionaries(st.sampled_from("abc"), st.integers(0, 5))

    @fuzz(st.lists(st.tuples(requests, st.booleans()), max_size=4), st.lists(requests, max_size=3))
    def _(inits, apps):
        moments, staying = [], []
        for wanted, is_sidecar in inits:
            moments.append([*staying, wanted])
            staying += [wanted] * is_sidecar
        most = Counter(pods=1)
        for running in (*moments, staying + apps):
            most |= sum(map(Counter, running), Counter())
        spec = {
            "initContainers": [
                {"resources": {"requests": wanted}, "restartPolicy": is_sidecar and "Always"}
                for wanted, is_sidecar in inits
            ],
            "containers": [{"resources": {"requests": wanted}} for wanted in apps],
        }
        assert read_demand(spec) == most
