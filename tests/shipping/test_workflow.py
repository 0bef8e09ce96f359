"""The workflow for GitHub Actions."""

from functools import partial

import yaml

from kubexpu.sandbox.fetching import cached, from_conda
from release.project import REPOSITORY
from shipping.roots import succeed

WORKFLOW = REPOSITORY / ".github/workflows/ci.yaml"


def test_it_runs_the_projects_own_script():
    (job,) = yaml.safe_load(WORKFLOW.read_text())["jobs"].values()
    assert {step["if"]: step["run"] for step in job["steps"] if "run" in step} == {
        "github.event_name != 'schedule'": ".ci/run",
        "github.event_name == 'schedule'": "CI=true scripts/test --all",
    }


def test_actionlint_passes_it_and_would_not_pass_a_mistake():
    lint = cached("actionlint", partial(from_conda, ["actionlint"]), print) / "bin/actionlint"
    succeed(lint, WORKFLOW)
    mistaken = WORKFLOW.read_text().replace("github.ref", "github.rev")
    assert '"rev" is not defined' in succeed(lint, "-", input=mistaken, status=1)
