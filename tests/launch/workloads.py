"""Manifests as users write them."""

from cluster.harness import IDLE, container

GANG, FRAMEWORK = "kubexpu.io/gang", "kubexpu.io/framework"


def workload(kind, outer=None, inner=None, *, name="train", main=None, pod=None, **spec):
    """`outer` are the workload's own annotations, and `inner` its pod template's."""
    batch = kind in ("Job", "CronJob")
    spec["template"] = {
        "metadata": {"labels": {"app": name}, "annotations": inner or {}},
        "spec": {
            "containers": [main or container({}, IDLE)],
            "restartPolicy": "Never" if batch else "Always",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            **(pod or {}),
        },
    }
    if not batch:
        spec["selector"] = {"matchLabels": {"app": name}}
    if kind == "CronJob":
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    return {
        "apiVersion": "batch/v1" if batch else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": outer or {}},
        "spec": spec,
    }
