"""Finds the Helm chart that ships inside the package."""

from pathlib import Path

from kubexpu.errors import KubexpuError


def chart_path() -> Path:
    package = Path(__file__).resolve().parent
    # An editable install leaves it at the top of the checkout.
    for parent in (package, package.parent.parent):
        if (chart := parent / "charts/kubexpu").is_dir():
            return chart
    raise KubexpuError("the chart is missing from this install; reinstall kubexpu")
