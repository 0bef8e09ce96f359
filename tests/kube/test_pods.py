import pytest

from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.pods import read_pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def container(name="main", cpu=None, **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu} if cpu else {}}, **more}


def read(annotations=None, **spec):
    metadata = {"uid": "u1", "name": "p", "namespace": "n", "creationTimestamp": "2026"}
    return read_pod(
        {
            "metadata": metadata | {"annotations": annotations or {}},
            "spec": {"containers": [container()], **spec},
        }
    )


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [container("a", "250m"), container("b", "1.5")]}, 1750),
        ({"initContainers": [container("i", "3")], "containers": [container(cpu="1")]}, 3000),
        (
            {
                "initContainers": [
                    container("s", "1", restartPolicy="Always"),
                    container("i", "3"),
                ],
                "containers": [container(cpu="1")],
            },
            4000,
        ),
        (
            {
                "initContainers": [
                    container("i", "3"),
                    container("s", "1", restartPolicy="Always"),
                ],
                "containers": [container(cpu="2500m")],
            },
            3500,
        ),
        ({"containers": [container(cpu="1")], "overhead": {"cpu": "100m"}}, 1100),
        ({"containers": [container(cpu="1")], "resources": {"requests": {"cpu": "2k"}}}, 2_000_000),
    ],
)
def test_demand_is_the_peak_of_what_runs_together(spec, millicores):
    assert read(**spec).demand == {"cpu": millicores, "pods": 1}


def test_an_assignment_counts_only_on_the_pod_that_it_names():
    assert read(assignment_annotation("u1", {"main": ("c0",)})).assignment == {"main": ("c0",)}
    assert read(assignment_annotation("u2", {"main": ("c0",)})).assignment is None


@pytest.mark.parametrize(
    "text", ["", "[]", '{"version": 2, "pod": "u1", "containers": {}}', '{"x":' + "[" * 100_000]
)
def test_a_garbled_assignment_is_none(text):
    assert read({"kubexpu.io/assignment": text}).assignment is None


def test_a_bad_request_marks_the_pod_and_raises_nothing():
    limits = {"huawei.com/vnpu-number": "1", "huawei.com/vnpu-cores": "7"}
    pod = read(containers=[{"name": "main", "resources": {"limits": limits}}])
    assert "vnpu-cores" in pod.invalid


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "z"}]}}}, "pod affinity"),
        ({"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "z"}]}}}, "anti-affinity"),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, "spread"),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]}, None),
        ({"volumes": [{"name": "data", "persistentVolumeClaim": {}}]}, "volume data"),
        ({"volumes": [{"name": "data", "ephemeral": {}}]}, "volume data"),
        ({"volumes": [{"name": "data", "emptyDir": {}}]}, None),
        ({"resourceClaims": [{"name": "c"}]}, "resource claims"),
        ({"annotations": {"scheduling.k8s.io/group-name": "g"}}, "gang"),
        ({"annotations": {"huawei.com/vnpu-mode": "hard"}}, "vnpu-mode=hard"),
        ({"annotations": {"huawei.com/vnpu-mode": "soft"}}, None),
    ],
)
def test_constraints_that_placement_cannot_judge_are_named(fields, named):
    unjudged = read(**fields).unjudged
    assert [named in each for each in unjudged] == ([True] if named else [])
