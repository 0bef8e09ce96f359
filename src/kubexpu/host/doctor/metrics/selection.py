"""The fifth hop: a Prometheus of the Operator's selects the monitor, and may follow it."""

from collections.abc import Sequence

from kubexpu.host.doctor.metrics import fixes
from kubexpu.host.doctor.metrics.survey import Item, Survey, unseen
from kubexpu.host.doctor.metrics.wording import listed, spelled
from kubexpu.host.doctor.report import Finding
from kubexpu.kube.affinity import read_selector
from kubexpu.kube.api import Api, ApiError
from kubexpu.model.selectors import Requirement, selects

REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


def wanted_labels(prometheuses: Sequence[Item]) -> dict[str, str]:
    """What a new ServiceMonitor must carry, for the first Prometheus that takes any."""
    for each in prometheuses:
        if (choice := each.spec.get("serviceMonitorSelector")) is not None:
            return _satisfying(read_selector(choice))
    return {}


async def objections(
    survey: Survey, prometheus: Item, monitor: Item, namespace: str
) -> list[Finding]:
    """`namespace` is the exporter's."""
    field = monitor.kind[0].lower() + monitor.kind[1:]
    findings = [
        _about_labels(prometheus, f"{field}Selector", monitor),
        await _about_namespace(survey, prometheus, f"{field}NamespaceSelector", monitor),
    ]
    if prometheus.spec.get("ignoreNamespaceSelectors") and monitor.namespace != namespace:
        findings.append(
            Finding(
                kind="prometheus-namespace",
                problem=f"{prometheus} lets a monitor look only in its own namespace.",
                evidence=("ignoreNamespaceSelectors: true", f"the exporter is in {namespace}"),
                fix=f"Move {monitor} to the namespace {namespace}.",
            )
        )
    return [each for each in findings if each]


def _about_labels(prometheus: Item, field: str, monitor: Item) -> Finding | None:
    if (choice := prometheus.spec.get(field)) is None:
        return Finding(
            kind="prometheus-selector",
            problem=f"{prometheus} selects no {monitor.kind} at all.",
            evidence=(f"it has no {field}; an empty one would select all",),
            fix=fixes.replacing(prometheus, f"/spec/{field}", {}),
        )
    if selects(read_selector(choice), monitor.labels):
        return None
    problem = f"{prometheus} does not select {monitor}."
    return _mismatch("prometheus-selector", problem, prometheus, field, monitor)


async def _about_namespace(
    survey: Survey, prometheus: Item, field: str, monitor: Item
) -> Finding | None:
    problem = f"{prometheus} does not look for monitors in {monitor.namespace}."
    if (choice := prometheus.spec.get(field)) is None:
        if monitor.namespace == prometheus.namespace:
            return None
        return Finding(
            kind="prometheus-namespace",
            problem=problem,
            evidence=(f"it has no {field}, so it looks only in {prometheus.namespace}",),
            fix=f"Move the monitor there, or have it look everywhere: "
            f"{fixes.replacing(prometheus, f'/spec/{field}', {})}",
        )
    if selector := read_selector(choice):
        for space in await survey.namespaces():
            if space.name == monitor.namespace and not selects(selector, space.labels):
                return _mismatch("prometheus-namespace", problem, prometheus, field, space)
    return None


def _mismatch(kind: str, problem: str, prometheus: Item, field: str, subject: Item) -> Finding:
    selector = read_selector(prometheus.spec[field])
    failing = [rule for rule in selector if not rule.holds(subject.labels)]
    labels = _satisfying(failing)
    # The API server sets that label of a namespace itself.
    if selects(selector, subject.labels | labels) and "kubernetes.io/metadata.name" not in labels:
        fix = fixes.labelling(subject, labels)
    else:
        fix = f"Widen its {field} with `{prometheus.kubectl('edit')}`, or in its chart's values."
    evidence = (f"its {field} wants {listed(failing)}", f"{subject} has {spelled(subject.labels)}")
    return Finding(kind=kind, problem=problem, evidence=evidence, fix=fix)


def _satisfying(rules: Sequence[Requirement]) -> dict[str, str]:
    return {
        rule.key: rule.values[0] if rule.values else "true"
        for rule in rules
        if rule.operator in ("In", "Exists")
    }


async def missing_rights(
    api: Api, prometheus: Item, monitor: Item, namespace: str
) -> list[Finding]:
    """Asks the API server what Prometheus's account may do. A review stores nothing."""
    resources = ["pods"]
    if monitor.kind == "ServiceMonitor":
        role = monitor.spec.get("serviceDiscoveryRole", prometheus.spec.get("serviceDiscoveryRole"))
        by_slices = role == "EndpointSlice"
        resources += ["services", "endpointslices.discovery.k8s.io" if by_slices else "endpoints"]
    account = prometheus.namespace, prometheus.spec.get("serviceAccountName") or "default"
    denied = [
        f"{verb} {resource}"
        for verb in ("list", "watch")
        for resource in resources
        if not await _may(api, account, verb, resource, namespace)
    ]
    if not denied:
        return []
    finding = Finding(
        kind="prometheus-rights",
        problem=f"{prometheus} may not discover targets in {namespace}.",
        evidence=(f"the service account {'/'.join(account)} may not {', '.join(denied)}",),
        fix=fixes.granting(account, namespace, resources),
    )
    return [finding]


async def _may(api: Api, account: tuple[str, str], verb: str, resource: str, where: str) -> bool:
    name, _, group = resource.partition(".")
    everyone = "system:serviceaccounts"
    review = {
        "user": ":".join(("system:serviceaccount", *account)),
        "groups": [everyone, f"{everyone}:{account[0]}", "system:authenticated"],
        "resourceAttributes": {"verb": verb, "group": group, "resource": name, "namespace": where},
    }
    try:
        return bool((await api.create(REVIEWS, {"spec": review}))["status"]["allowed"])
    except ApiError as error:
        raise unseen(error) from error
