"""The three hops that the Prometheus Operator adds: Service, monitor and selectors."""

from collections.abc import AsyncIterator, Sequence

from kubexpu.host.doctor.metrics import fixes, selection
from kubexpu.host.doctor.metrics.exporters import Instance
from kubexpu.host.doctor.metrics.monitors import attempts, why_no_monitor
from kubexpu.host.doctor.metrics.services import Door, service_doors, why_no_service
from kubexpu.host.doctor.metrics.survey import Item, Survey, Unseen
from kubexpu.host.doctor.metrics.wording import listed
from kubexpu.host.doctor.report import Finding, State, Step, judged, not_checked

HOPS = ("service", "monitor", "selectors")
NOT_NEEDED = "not needed"


async def route_hops(survey: Survey, instances: Sequence[Instance]) -> list[Step]:
    """Ends at the first broken one. Of several DaemonSets, it is the one that gets least far."""
    alike = {
        (pod.namespace, each.port, *sorted(fixes.lasting(pod.labels).items())): (each, pod)
        for each in instances
        if (pod := each.pod)
    }
    routes = [await _collected(_follow(survey, *each)) for each in alike.values()]
    if not routes:
        return not_needed("the agents are no pods, so only a scrape by node finds them")
    return min(routes, key=lambda steps: (not steps[-1].findings, len(steps)))


def not_needed(why: str) -> list[Step]:
    first, *rest = HOPS
    return [
        judged(first, (), f"{NOT_NEEDED}, as {why}"),
        *(judged(name, (), NOT_NEEDED) for name in rest),
    ]


def leads_by_monitor(steps: Sequence[Step]) -> bool:
    return is_whole(steps) and steps[-1].detail != NOT_NEEDED


def is_whole(steps: Sequence[Step]) -> bool:
    return all(step.state is State.OK for step in steps)


async def _collected(hops: AsyncIterator[Step]) -> list[Step]:
    steps: list[Step] = []
    try:
        async for step in hops:
            steps.append(step)
    except Unseen as why:
        steps += (not_checked(name, str(why)) for name in HOPS[len(steps) :])
    return steps


async def _follow(survey: Survey, instance: Instance, pod: Item) -> AsyncIterator[Step]:
    prometheuses, monitors = await survey.prometheuses(), await survey.monitors()
    services = await survey.services(pod.namespace)
    doors = service_doors(instance, pod, services)
    tried = attempts(instance, pod, [*doors, Door(pod, instance.declared_port)], monitors)
    if not prometheuses and not tried:
        for step in not_needed("the cluster has no Prometheus of the Operator's"):
            yield step
        return
    wanted = selection.wanted_labels(prometheuses)

    if doors:
        yield judged("service", (), listed(door.item for door in doors))
    elif tried:
        yield judged("service", (), "not needed by a PodMonitor")
    else:
        finding = why_no_service(instance, pod, services, await survey.pods(), wanted)
        yield judged("service", [finding])
        return

    if working := [attempt.monitor for attempt in tried if not attempt.objections]:
        yield judged("monitor", (), listed(working))
        yield await _selectors_hop(survey, prometheuses, working, pod.namespace)
    elif tried:
        yield judged("monitor", tried[0].objections)
    else:
        yield judged("monitor", [why_no_monitor(instance, pod, doors[0], monitors, wanted)])


async def _selectors_hop(
    survey: Survey, prometheuses: Sequence[Item], monitors: Sequence[Item], namespace: str
) -> Step:
    """One Prometheus that follows one monitor is enough. Otherwise, the nearest miss is shown."""
    if not prometheuses:
        finding = Finding(
            kind="no-operator",
            problem="Nothing reads the monitor: the cluster has no Prometheus of the Operator's.",
            evidence=(f"there is {monitors[0]}, but no object of the kind Prometheus",),
            fix="A plain Prometheus needs a job in its prometheus.yml instead. "
            "`kubexpu monitoring scrape` prints those for kubexpu.",
        )
        return judged("selectors", [finding])
    unselected, forbidden = [], []
    for prometheus in prometheuses:
        for monitor in monitors:
            if findings := await selection.objections(survey, prometheus, monitor, namespace):
                unselected.append(findings)
            elif findings := await selection.missing_rights(
                survey.api, prometheus, monitor, namespace
            ):
                forbidden.append(findings)
            else:
                return judged("selectors", (), f"{prometheus} selects {monitor}, and may follow it")
    nearest = min(forbidden or unselected, key=len)
    return judged("selectors", nearest)
