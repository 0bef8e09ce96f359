"""Writes the files that follow from the chart: `scripts/chart`."""

import json
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from kubexpu.kube.api import Json
from kubexpu.monitoring.parts import FILES
from kubexpu.sandbox.helm import fetch_helm

ROOT = Path(__file__).parents[1]
CHART = ROOT / "charts/kubexpu"
WIDTH = 100

MANIFESTS = {
    "kubexpu.yaml": ("1.30 and later", "--kube-version=1.30.0"),
    # No version of PodDisruptionBudget is served by all of these.
    "kubexpu-before-1.30.yaml": (
        "1.20 to 1.29",
        "--kube-version=1.20.0",
        "--set=scheduler.disruptionBudget=false",
    ),
}


def derived_files() -> Iterator[tuple[Path, str]]:
    """The manifests come last, since they are rendered from the others as those are on disk."""
    schema = json.loads((CHART / "values.schema.json").read_text())
    head = "# scripts/chart writes this from values.schema.json."
    yield CHART / "values.yaml", "\n".join((head, *_values(schema, ""), ""))
    # Helm reads nothing outside the chart, and warns of each link.
    for name in ("alerts.yaml", "dashboard.json"):
        yield CHART / "files" / name, (FILES / name).read_text()
    for name, (versions, *options) in MANIFESTS.items():
        head = f"# kubexpu for Kubernetes {versions}. scripts/chart renders this from the chart.\n"
        yield ROOT / "deploy" / name, head + _render(*options)


def _values(group: Json, indent: str) -> Iterator[str]:
    for name, value in group["properties"].items():
        if not indent:
            yield ""
        comment = f"{indent}# "
        yield textwrap.fill(
            value["description"], WIDTH, initial_indent=comment, subsequent_indent=comment
        )
        if "properties" in value:
            yield f"{indent}{name}:"
            yield from _values(value, f"{indent}  ")
        else:
            yield textwrap.indent(yaml.safe_dump({name: value["default"]}).rstrip(), indent)


def _render(*options: str) -> str:
    command = [str(fetch_helm()), "template", "kubexpu", str(CHART), "--namespace=kubexpu"]
    # The hooks would run at once. The Namespace brings its own labels.
    standalone = ["--no-hooks", "--set=createNamespace=true"]
    return subprocess.check_output([*command, *standalone, *options], text=True)


if __name__ == "__main__":
    for path, text in derived_files():
        path.write_text(text)
