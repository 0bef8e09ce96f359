"""The shipped files, fitted to a site: its namespace, its labels and its Prometheus."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

FILES = Path(__file__).parent / "files"
COMPONENT = "app.kubernetes.io/component"

Document = dict[str, Any]


class Part(enum.StrEnum):
    OPERATOR = "operator"
    ANNOTATIONS = "annotations"
    SERVICES = "services"
    SCRAPE = "scrape"
    RIGHTS = "rights"
    ALERTS = "alerts"
    DASHBOARD = "dashboard"


@dataclass(frozen=True)
class Site:
    namespace: str = "kubexpu"
    """Where kubexpu runs."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Those by which the Operator's Prometheus selects monitors and rules."""
    account: tuple[str, str] = ("monitoring", "prometheus")
    """The namespace and name of Prometheus's service account."""


def render(part: Part, site: Site) -> str:
    match part:
        case Part.OPERATOR:
            return as_yaml(*services(site), *monitors(site), prometheus_rule(site))
        case Part.ANNOTATIONS:
            return as_yaml(*annotated_services(site))
        case Part.SERVICES:
            return as_yaml(*services(site))
        case Part.SCRAPE:
            return as_yaml(scrape_configuration(site))
        case Part.RIGHTS:
            return as_yaml(*rights(site))
        case Part.ALERTS:
            return (FILES / "alerts.yaml").read_text(encoding="utf-8")
        case Part.DASHBOARD:
            return (FILES / "dashboard.json").read_text(encoding="utf-8")


def services(site: Site) -> list[Document]:
    return _objects("services.yaml", site)


def annotated_services(site: Site) -> list[Document]:
    (by_component,) = _read("annotations.yaml")
    items = services(site)
    for item in items:
        item["metadata"]["annotations"] = by_component[item["metadata"]["labels"][COMPONENT]]
    return items


def monitors(site: Site) -> list[Document]:
    items = _objects("monitors.yaml", site)
    for item in items:
        item["metadata"]["labels"] |= site.labels
        item["spec"]["namespaceSelector"]["matchNames"] = [site.namespace]
    return items


def prometheus_rule(site: Site) -> Document:
    labels = {"app.kubernetes.io/name": "kubexpu", **site.labels}
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "kubexpu", "namespace": site.namespace, "labels": labels},
        "spec": _read("alerts.yaml")[0],
    }


def scrape_configuration(site: Site) -> Document:
    (configuration,) = _read("scrape.yaml")
    for job in configuration["scrape_configs"]:
        for discovery in job["kubernetes_sd_configs"]:
            if "namespaces" in discovery:
                discovery["namespaces"]["names"] = [site.namespace]
    return configuration


def rights(site: Site) -> list[Document]:
    items = _objects("rights.yaml", site)
    for item in items:
        for subject in item.get("subjects", ()):
            subject["namespace"], subject["name"] = site.account
    return items


def as_yaml(*documents: Document) -> str:
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=100)


def _objects(name: str, site: Site) -> list[Document]:
    items = _read(name)
    for item in items:
        if "namespace" in item["metadata"]:
            item["metadata"]["namespace"] = site.namespace
    return items


def _read(name: str) -> list[Document]:
    return list(yaml.safe_load_all((FILES / name).read_bytes()))
