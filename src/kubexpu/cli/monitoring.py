"""`kubexpu monitoring`: prints what Prometheus and Grafana need."""

import re
from typing import Annotated

import typer

from kubexpu.cli.options import namespaced
from kubexpu.cli.output import printable
from kubexpu.errors import UsageError

_NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"(?P<key>([a-z0-9.-]{{1,253}}/)?{_NAME})=(?P<value>({_NAME})?)", re.ASCII)


def monitoring(
    part: Annotated[str, typer.Argument(metavar="PART", help="One of those above.")],
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="Where kubexpu runs.")
    ] = "kubexpu",
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A label by which Prometheus selects monitors."),
    ] = None,
    service_account: Annotated[
        str, typer.Option(metavar="NAMESPACE/NAME", help="Prometheus's, for `rights`.")
    ] = "monitoring/prometheus",
) -> None:
    """Print what Prometheus and Grafana need. Scrape in one of the first three ways only.

    \b
    operator     Services, ServiceMonitors and alerts, for the Prometheus Operator
    annotations  Services with prometheus.io/scrape
    scrape       jobs for prometheus.yml
    services     the Services alone, by which those jobs find the scheduler
    rights       what Prometheus's service account must be able to read
    alerts       a rule file
    dashboard    a dashboard for Grafana

    Example: kubexpu monitoring operator --label release=prometheus | kubectl apply -f -
    """
    from kubexpu.monitoring.parts import Part, Site, render

    if part not in set(Part):
        raise UsageError(f"there is no part '{printable(part)}'; choose from {', '.join(Part)}")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"'{printable(namespace)}' cannot be the name of a namespace")
    if label and part != Part.OPERATOR:
        raise UsageError("--label is for the part `operator`, whose objects Prometheus selects")
    labels = dict(map(_label, label or ()))
    site = Site(namespace, labels, namespaced(service_account, "--service-account"))
    print(render(Part(part), site), end="")


def _label(text: str) -> tuple[str, str]:
    if not (found := _LABEL.fullmatch(text)):
        raise UsageError(
            f"--label '{printable(text)}' is not one label, such as release=prometheus"
        )
    return found["key"], found["value"]
