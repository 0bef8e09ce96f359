"""`kubexpu chart`: where the Helm chart lies."""

from kubexpu.cli.options import JsonOption
from kubexpu.cli.output import print_json


def chart(as_json: JsonOption = False) -> None:
    """Print the path of the Helm chart that came with this install.

    Example: helm install kubexpu "$(kubexpu chart)" --namespace kubexpu --create-namespace
    """
    from kubexpu.chart import chart_path

    if as_json:
        print_json({"path": str(chart_path())})
    else:
        print(chart_path())
