"""Walks the hops in order, for each kind of exporter that the cluster has or lacks."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from kubexpu.errors import KubexpuError, UsageError
from kubexpu.host.doctor.metrics import route, servers
from kubexpu.host.doctor.metrics.arrival import Sightings, query_hop, target_hop
from kubexpu.host.doctor.metrics.exporters import EXPORTERS, Instance, expected_instances
from kubexpu.host.doctor.metrics.sources import card_hop, exporter_hop
from kubexpu.host.doctor.metrics.survey import Item, Survey, Unseen
from kubexpu.host.doctor.metrics.wording import listed
from kubexpu.host.doctor.report import Finding, Report, State, Step, judged, not_checked
from kubexpu.kube.api import Api

HOPS = ("card", "exporter", *route.HOPS, "target", "query")
LAYER_SECONDS = 45

PORT_FORWARD = "Name one with --prometheus URL, through `kubectl port-forward` if need be."


class Walk:
    def __init__(self, api: Api, prometheus: str | None = None, node: str | None = None) -> None:
        self._survey = Survey(api, _is_on_the_way)
        self._named = servers.at_url(prometheus) if prometheus else None
        self._node = node

    async def reports(self) -> list[Report]:
        try:
            nodes = await self._nodes()
        except Unseen as why:
            return [_report("metrics", [not_checked("card", str(why))])]
        try:
            pods = await self._survey.pods()
        except Unseen as why:
            bare = [each for kind in EXPORTERS for each in expected_instances(kind, nodes, ())]
            return [_report("metrics", [card_hop(bare, nodes), not_checked("exporter", str(why))])]
        groups = {each.name: expected_instances(each, nodes, pods) for each in EXPORTERS}
        if not any(groups.values()):
            return [_report("metrics", [card_hop((), nodes)])]
        found = servers.in_pods(self._survey.api, await self._prometheus_pods())
        sightings = await Sightings.gather([self._named] if self._named else found)
        return [
            _report(f"metrics of {name}", await _until_broken(self._hops(instances, sightings)))
            for name, instances in groups.items()
            if instances
        ]

    async def has_prometheus(self) -> bool:
        return bool(
            self._named or await self._prometheus_pods() or await self._survey.prometheuses()
        )

    async def _nodes(self) -> list[Item]:
        nodes = await self._survey.nodes()
        chosen = [each for each in nodes if self._node in (None, each.name)]
        if self._node and not chosen:
            names = listed(each.name for each in nodes) or "none"
            raise UsageError(f"there is no node {self._node!r}; the cluster has {names}")
        return chosen

    async def _prometheus_pods(self) -> list[Item]:
        return [pod for pod in await self._survey.pods() if servers.prometheus_in(pod)]

    async def _hops(
        self, instances: Sequence[Instance], sightings: Sightings
    ) -> AsyncIterator[Step]:
        yield card_hop(instances, ())
        scraped = {
            instance.node.name
            for instance in instances
            if any(scrape.target.health == "up" for scrape in sightings.of(instance))
        }
        yield await exporter_hop(self._survey.api, instances, scraped)

        steps = await route.route_hops(self._survey, instances)
        by_monitor = route.leads_by_monitor(steps)
        # What Prometheus does counts for more than what its objects say.
        if sightings.covers(instances) and not route.is_whole(steps):
            steps = route.not_needed("Prometheus finds every exporter")
        for step in steps:
            yield step

        if not sightings.answered:
            yield await self._why_no_answer(sightings)
            return
        yield target_hop(instances, sightings, by_monitor)
        if scrapes := sightings.up(instances):
            yield await query_hop(instances[0].exporter, scrapes)

    async def _why_no_answer(self, sightings: Sightings) -> Step:
        if self._named:
            finding = Finding(
                kind="prometheus-silent",
                problem="No Prometheus answers at the address that was given.",
                evidence=tuple(map(str, sightings.silent)),
                fix="Check the address. It is the one at which Prometheus's own page opens.",
            )
        elif sightings.silent:
            return not_checked("target", f"{sightings.silent[0]}. {PORT_FORWARD}")
        elif pods := await self._prometheus_pods():
            finding = Finding(
                kind="prometheus-not-ready",
                problem="No pod of Prometheus is ready.",
                evidence=(listed(pods),),
                fix=f"`{pods[0].kubectl('describe')}` says why.",
            )
        else:
            finding = Finding(
                kind="no-prometheus",
                problem="No Prometheus runs in the cluster.",
                evidence=("no pod has a container or an image named prometheus",),
                fix="Install one, or name one that runs elsewhere with --prometheus URL.",
            )
        return judged("target", [finding])


def _is_on_the_way(pod: Item) -> bool:
    return bool(servers.prometheus_in(pod) or any(each.container_in(pod) for each in EXPORTERS))


async def _until_broken(hops: AsyncIterator[Step]) -> list[Step]:
    steps: list[Step] = []
    try:
        async for step in hops:
            steps.append(step)
            if step.findings:
                break
    except Unseen as why:
        steps.append(not_checked(HOPS[len(steps)], str(why)))
    return steps


def _report(subject: str, steps: Sequence[Step]) -> Report:
    rest = (not_checked(name, "") for name in HOPS[len(steps) :])
    return Report(subject=subject, steps=(*steps, *rest))


async def check_metrics(api: Api, prometheus: str | None = None, node: str | None = None) -> Step:
    """The whole walk as one layer. A cluster may well have no Prometheus, so that is no finding."""
    walk = Walk(api, prometheus, node)
    try:
        async with asyncio.timeout(LAYER_SECONDS):
            if not await walk.has_prometheus():
                return not_checked("metrics", "the cluster has no Prometheus")
            reports = await walk.reports()
    except KubexpuError as why:
        return not_checked("metrics", str(why))
    except TimeoutError:
        return not_checked("metrics", f"over {LAYER_SECONDS} s; run `kubexpu doctor metrics`")
    steps = [(report.subject, step) for report in reports for step in report.steps]
    findings = [
        replace(finding, problem=f"At the {step.name} hop of the {subject}: {finding.problem}")
        for subject, step in steps
        for finding in step.findings
    ]
    if findings:
        return judged("metrics", findings)
    if all(report.steps[-1].state is State.OK for report in reports):
        return judged("metrics", (), "they arrive in Prometheus")
    reasons = (step.detail for _, step in steps[::-1] if step.state is State.NOT_CHECKED)
    return not_checked("metrics", next(filter(None, reasons), ""))
