"""What Kubernetes says in one release or another, read as it is meant."""

import pytest

from kubexpu.kube.api import ApiError
from kubexpu.kube.preemption import BUDGET_FIELDS, read_budget
from kubexpu.kube.redaction import outline_of, redact
from kubexpu.kube.workloads import has_ended
from kubexpu.scheduler.evictor import is_a_budgets_refusal


@pytest.mark.parametrize(
    ("version", "selector", "guards"),
    [
        ("policy/v1", {}, True),
        ("policy/v1beta1", {}, False),
        ("policy/v1beta1", {"matchLabels": {"app": "web"}}, True),
    ],
)
def test_an_empty_selector_guards_all_pods_only_since_1_21(version, selector, guards):
    metadata = {"name": "b", "namespace": "default"}
    item = {"apiVersion": version, "metadata": metadata, "spec": {"selector": selector}}
    for budget in map(read_budget, (item, redact(item, outline_of(BUDGET_FIELDS)))):
        assert bool(budget.selector and budget.selector.matches({"app": "web"})) is guards


@pytest.mark.parametrize("condition", ["SuccessCriteriaMet", "FailureTarget", "Complete"])
def test_a_job_has_ended_while_its_last_pods_still_run(condition):
    def job(status):
        return {"metadata": {}, "status": {"conditions": [{"type": condition, "status": status}]}}

    assert has_ended(job("True"))
    assert not has_ended(job("False"))


@pytest.mark.parametrize(
    ("status", "message", "refused"),
    [
        (429, "Cannot evict pod as it would violate the pod's disruption budget.", True),
        (429, "Too many requests, please try again later.", False),
        (409, 'Operation cannot be fulfilled on poddisruptionbudgets.policy "b": ...', True),
        (409, 'Operation cannot be fulfilled on Pod "poddisruptionbudgets": ...', False),
        (404, 'pods "budget" not found', False),
    ],
)
def test_a_conflict_over_a_budget_is_not_a_pod_that_has_gone(status, message, refused):
    assert is_a_budgets_refusal(ApiError(message, status)) is refused
