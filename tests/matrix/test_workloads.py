"""The cluster tests that touch what differs between releases and runtimes, run on each."""

# ruff: noqa: F401

import pytest
from cluster.nodes import ASCEND_910B
from cluster.test_burst import check_burst
from cluster.test_declared_gangs import test_a_cron_job_hands_its_annotation_down_to_its_jobs_pods
from cluster.test_gangs import (
    high,
    test_a_job_runs_again_after_a_fault_on_its_chip,
    test_a_slice_is_preempted_on_its_card_and_then_a_gang_as_a_whole,
)
from cluster.test_guides import (
    guide,
    test_cce_npu_test_sees_exactly_one_310,
    test_gpu_pod_adds_vectors_on_the_a100,
    test_the_910c_deployment_gets_one_card_and_shows_it_as_the_guide_does,
    test_vnpu_examples,
)
from cluster.test_isolation import (
    test_where_nothing_applies_the_edits_a_card_pod_fails_with_the_cause,
)
from cluster.test_scheduling import (
    test_whole_cards_work_under_the_stock_scheduler_and_with_node_name,
)
from cluster.test_vendor_runtime import (
    node,
    test_no_pod_names_chips_of_its_own_choice_unless_the_operator_trusts_it,
)

pytestmark = pytest.mark.slow


@pytest.mark.timeout(600)
def test_in_a_burst_each_container_gets_its_own_chips_and_limits(space):
    check_burst(space, ASCEND_910B)
