import copy

import pytest
import yaml

from kubexpu.kube.manifests import pod_templates

POD = "{metadata: {name: inner}, spec: {containers: [{name: main}]}}"
POLICY = "huawei.com/schedule_policy"


def load(text):
    return yaml.safe_load(text.replace("POD", POD))


@pytest.mark.parametrize(
    ("manifest", "paths"),
    [
        ("POD", ["spec"]),
        ("{kind: List, items: [POD, {kind: Service}, POD]}", ["items[0].spec", "items[2].spec"]),
        ("{spec: {template: POD}}", ["spec.template.spec"]),
        ("{spec: {jobTemplate: {spec: {template: POD}}}}", ["spec.jobTemplate.spec.template.spec"]),
        (
            "{spec: {head: {template: POD}, workers: [{template: POD}]}}",
            ["spec.head.template.spec", "spec.workers[0].template.spec"],
        ),
        ("{spec: {template: {spec: {roles: [POD]}}}}", ["spec.template.spec.roles[0].spec"]),
        ("{spec: {schema: {properties: {containers: {type: array}}}}}", []),
        ("{spec: {containers: [nginx]}, status: {last: POD}}", []),
    ],
)
def test_pods_are_found_in_any_kind(manifest, paths):
    templates = list(pod_templates(load(manifest)))
    assert [template.path for template in templates] == paths
    for template in templates:
        assert template.metadata == {"name": "inner"}
        assert template.spec == {"containers": [{"name": "main"}]}


def test_the_nearest_schedule_policy_reaches_the_pod_and_nothing_else_does():
    own = {"metadata": {"annotations": {POLICY: "chip8-node8"}}, "spec": load("POD")["spec"]}
    owner = {
        "metadata": {"annotations": {POLICY: "chip2-node16", "gpu-fraction": "0.5"}},
        "spec": {"tasks": [{"template": load("POD")}, {"template": own}]},
    }
    manifest = {"kind": "List", "items": [owner, load("POD")]}
    original = copy.deepcopy(manifest)
    assert [template.metadata.get("annotations") for template in pod_templates(manifest)] == [
        {POLICY: "chip2-node16"},
        {POLICY: "chip8-node8"},
        None,
    ]
    assert manifest == original
