import pytest

from kubexpu.kube.assignments import assignment_annotation
from kubexpu.kube.pods import read_pod
from kubexpu.model.dialects import InvalidRequest, vet

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MANY = [f"k{n}" for n in range(257)]


def listing(values):
    return {"key": "k", "operator": "NotIn", "values": values}


def node_affinity(terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def anti_affinity(selector):
    term = {"topologyKey": "z", "labelSelector": selector}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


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


@pytest.mark.parametrize(
    ("uid", "chips", "counts"),
    [
        ("u1", ("c0", "c1"), True),
        ("u2", ("c0", "c1"), False),
        ("u1", ("c0", "c1", "c2"), False),
        ("u1", ("c0", "c0"), False),
    ],
)
def test_an_assignment_counts_only_on_its_own_pod_and_at_the_size_asked_for(uid, chips, counts):
    two = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": "2"}}}
    pod = read(assignment_annotation(uid, {"main": chips}), containers=[two])
    assert pod.assignment == ({"main": chips} if counts else None)


def test_a_pod_too_costly_to_place_is_invalid_and_a_list_too_long_is_cut_short():
    one = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
    many = [one | {"name": f"c{number}"} for number in range(65)]
    assert "more than 64 containers" in read(containers=many).invalid
    annotations = {"nvidia.com/use-gputype": "x," * 100_000}
    assert len(read(annotations, containers=many[:1]).requests[0].chips.models) == 32
    with pytest.raises(InvalidRequest, match="lists 100000 names; list at most 32"):
        vet({"annotations": annotations}, {"containers": many[:1]})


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
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "z"}] * 32}}}, None),
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "z"}] * 33}}}, "32 terms"),
        ({"volumes": [{"name": "data", "ephemeral": {}}] * 257}, "256 volumes"),
        ({"volumes": [{"name": "data", "emptyDir": {}}]}, None),
        ({"nodeSelector": dict.fromkeys(MANY[1:], "")}, None),
        ({"nodeSelector": dict.fromkeys(MANY, "")}, "256 conditions on nodes"),
        (node_affinity([{"matchExpressions": [listing(["a"])]}] * 257), "256 conditions on nodes"),
        (node_affinity([{"matchFields": [listing(["a"])] * 257}]), "256 conditions on nodes"),
        (node_affinity([{"matchExpressions": [listing(MANY * 20)]}]), None),
        (anti_affinity({"matchExpressions": [listing(MANY)]}), None),
        (anti_affinity({"matchExpressions": [listing(MANY * 4)]}), "1024 values"),
        ({"tolerations": [{"key": key} for key in MANY]}, "256 tolerations"),
        ({"containers": [container(ports=[{"hostPort": 1}] * 257)]}, "256 host ports"),
        ({"overhead": dict.fromkeys(MANY, "1")}, "256 kinds of resource"),
        ({"resourceClaims": [{"name": "c"}]}, "resource claims"),
        ({"workloadRef": {"name": "g"}}, "gang"),
        ({"annotations": {"nvidia.com/vgpu-mode": "mps"}}, "vgpu-mode=mps"),
        ({"annotations": {"huawei.com/vnpu-mode": "soft"}}, None),
    ],
)
def test_constraints_that_placement_cannot_judge_are_named(fields, named):
    unjudged = read(**fields).unjudged
    assert [named in each for each in unjudged] == ([True] if named else [])


def test_a_pod_forgoes_preemption_by_its_field_or_by_annotation():
    assert read(preemptionPolicy="PreemptLowerPriority").preempts
    assert not read(preemptionPolicy="Never").preempts
    never = {"kubexpu.io/preemption-policy": "Never"}
    assert not read(never, preemptionPolicy="PreemptLowerPriority").preempts
