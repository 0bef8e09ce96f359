"""Runs `kubexpu doctor` on a sandbox."""

import json


def doctor(sandbox, *options):
    result = sandbox.command(
        "doctor", "--json", "--kubeconfig", sandbox.layout.kubeconfig, *options
    )
    return {report["subject"]: report["steps"] for report in json.loads(result.stdout)["reports"]}


def findings(reports):
    return {
        (subject, finding["kind"]): finding["evidence"]
        for subject, steps in reports.items()
        for step in steps
        for finding in step["findings"]
    }
