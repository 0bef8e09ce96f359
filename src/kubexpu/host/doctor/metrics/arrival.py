"""The last two hops: Prometheus scrapes each exporter, and a query finds what it scraped."""

import asyncio
import ipaddress
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kubexpu.host.doctor.metrics.exporters import AGENT, Exporter, Instance
from kubexpu.host.doctor.metrics.servers import Server, Target, source_of
from kubexpu.host.doctor.metrics.survey import Unseen
from kubexpu.host.doctor.metrics.wording import listed, merged
from kubexpu.host.doctor.report import Finding, Step, judged, not_checked
from kubexpu.model.units import counted

FIXES_BY_ERROR = {
    "limit": "Raise the limit in the monitor or job: sampleLimit, labelLimit or bodySizeLimit.",
    "HTTP response to HTTPS": "Set the scheme of the monitor or job to http.",
    "like a TLS handshake": "Set the scheme of the monitor or job to http.",
    "x509": "Give the monitor or job the exporter's certificate authority, in its tlsConfig.",
    "status 400": "The exporter may speak TLS: set the scheme of the monitor or job to https.",
    "status 401": "Give the monitor or job the exporter's credentials.",
    "status 404": "Set the path of the monitor or job to /metrics.",
    "connection refused": "Check the port in the monitor or job, and where the exporter listens.",
    "": "Let Prometheus reach the exporter's port: look for a NetworkPolicy or a host's firewall.",
}


@dataclass(frozen=True)
class Scrape:
    server: Server
    target: Target

    def __str__(self) -> str:
        return f"{self.target.scrape_url} of the job {self.target.scrape_pool}"


@dataclass
class Sightings:
    """The targets of every Prometheus that answered."""

    answered: list[Server] = field(default_factory=list)
    silent: list[Unseen] = field(default_factory=list)
    by_address: dict[tuple[str, int], list[Scrape]] = field(default_factory=dict)
    down_by_pod: dict[tuple[str, str], list[Scrape]] = field(default_factory=dict)

    @classmethod
    async def gather(cls, servers: Sequence[Server]) -> "Sightings":
        sightings = cls()
        await asyncio.gather(*map(sightings._ask, servers))
        return sightings

    async def _ask(self, server: Server) -> None:
        try:
            targets = await server.targets()
        except Unseen as why:
            self.silent.append(why)
            return
        self.answered.append(server)
        for target in targets:
            scrape, meta = Scrape(server, target), target.discovered_labels
            self.by_address.setdefault(target.address, []).append(scrape)
            if target.health == "down" and (pod := meta.get("__meta_kubernetes_pod_name")):
                key = meta.get("__meta_kubernetes_namespace", ""), pod
                self.down_by_pod.setdefault(key, []).append(scrape)

    def of(self, instance: Instance) -> list[Scrape]:
        """With none at its address, a failing target in its pod has the wrong port."""
        exact = [each for at in instance.addresses for each in self.by_address.get(at, ())]
        pod = instance.pod
        return exact or (self.down_by_pod.get((pod.namespace, pod.name), []) if pod else [])

    def by_name(self, instances: Sequence[Instance]) -> list[Scrape]:
        """Targets on their port that DNS leads to, so that it is unknown on which node."""
        ports = {each.port for each in instances}
        known = {address for each in instances for address in each.addresses}
        return [
            scrape
            for (host, port), scrapes in self.by_address.items()
            if port in ports and (host, port) not in known and not _is_address(host)
            for scrape in scrapes
            if scrape.target.health == "up"
        ]

    def covers(self, instances: Sequence[Instance]) -> bool:
        return sum(not self.of(each) for each in instances) <= len(self.by_name(instances))

    def up(self, instances: Sequence[Instance]) -> list[Scrape]:
        found = [scrape for each in instances for scrape in self.of(each)]
        if not all(map(self.of, instances)):
            found += self.by_name(instances)
        return [scrape for scrape in found if scrape.target.health == "up"]


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def target_hop(instances: Sequence[Instance], sightings: Sightings, by_monitor: bool) -> Step:
    findings = [
        each for instance in instances for each in _faults(instance, sightings.of(instance))
    ]
    if not sightings.covers(instances):
        findings.insert(0, _no_target(instances, sightings, by_monitor))
    if findings:
        return judged("target", merged(findings))
    if not (scrapes := sightings.up(instances)):
        return not_checked("target", "Prometheus has it, but has not scraped it yet")
    jobs = listed(each.target.scrape_pool for each in scrapes)
    servers = listed(each.server.name for each in scrapes)
    return judged("target", (), f"{len(scrapes)} up, in the job {jobs} of {servers}")


def _no_target(instances: Sequence[Instance], sightings: Sightings, by_monitor: bool) -> Finding:
    missing = [each for each in instances if not sightings.of(each)]
    exporter, port = missing[0].exporter, missing[0].port
    if by_monitor:
        fix = (
            "The objects are right, so the Operator has not acted on them. Read its log and the "
            "monitor's events: it may be down, not watch the namespace, or have rejected the "
            "monitor. A `drop` or `keep` among the monitor's relabelings does this too."
        )
    elif exporter is AGENT:
        fix = (
            "Add the jobs of `kubexpu monitoring scrape` to prometheus.yml, give Prometheus "
            "`kubexpu monitoring rights`, and reload it."
        )
    else:
        fix = (
            f"Add a job to prometheus.yml that discovers the pods of {exporter.name} (role: pod) "
            f"on port {port}, with honor_labels: true, and reload Prometheus."
        )
    jobs = (each.target.scrape_pool for some in sightings.by_address.values() for each in some)
    evidence = [
        f"none for {listed(each.node.name for each in missing)}",
        f"asked {listed(each.name for each in sightings.answered)}",
        f"jobs with targets: {listed(jobs) or 'none'}",
        *map(str, sightings.silent[:1]),
    ]
    if shared := sightings.by_name(instances):
        problem = "Prometheus scrapes a name that stands for several nodes, and gets one by chance."
        evidence[2] = f"it scrapes {listed(shared)}"
        return Finding(kind="one-target", problem=problem, evidence=tuple(evidence), fix=fix)
    problem = f"Prometheus has no target for {len(missing)} of {counted(len(instances), 'node')}."
    return Finding(kind="no-target", problem=problem, evidence=tuple(evidence), fix=fix)


def _faults(instance: Instance, scrapes: Sequence[Scrape]) -> Iterator[Finding]:
    if scrapes and all(each.target.health == "down" for each in scrapes):
        error = scrapes[0].target.last_error
        yield Finding(
            kind="target-down",
            problem="Prometheus has the target, but its scrape fails.",
            evidence=(f"{instance.node.name}, at {scrapes[0]}: {error[:300]}",),
            fix=next(fix for text, fix in FIXES_BY_ERROR.items() if text in error),
        )
    jobs = defaultdict(list)
    for each in scrapes:
        if each.target.health == "up":
            jobs[each.server].append(each.target.scrape_pool)
    for names in jobs.values():
        if len(names) > 1:
            yield Finding(
                kind="scraped-twice",
                problem="One Prometheus scrapes the exporter more than once, so sums are too high.",
                evidence=(f"{instance.node.name}, by {listed(sorted(names))}",),
                fix="Keep one of them: a monitor, the annotations, or a job in prometheus.yml.",
            )


async def query_hop(exporter: Exporter, scrapes: Sequence[Scrape]) -> Step:
    cards = f'count by (job, instance) ({{__name__=~"{exporter.prefix}.+"}})'
    renamed = 'count by (job, instance) ({exported_namespace!=""})'
    findings, total = [], 0
    for server in dict.fromkeys(each.server for each in scrapes):
        series, clashes, scraped, kept = [
            await server.by_source(query)
            for query in (
                cards,
                renamed,
                "scrape_samples_scraped",
                "scrape_samples_post_metric_relabeling",
            )
        ]
        for scrape in (each for each in scrapes if each.server is server):
            source = source_of(scrape.target.labels)
            total += int(series.get(source, 0))
            if source not in series:
                findings.append(_no_series(cards, scrape, scraped.get(source), kept.get(source)))
            elif source in clashes:
                findings.append(_labels_lost(scrape, int(clashes[source])))
    detail = "" if findings else f"{total} series named {exporter.prefix}*"
    return judged("query", merged(findings), detail)


def _no_series(query: str, scrape: Scrape, scraped: float | None, kept: float | None) -> Finding:
    if scraped and kept is not None and kept < scraped:
        return Finding(
            kind="series-dropped",
            problem="The scrape works, but Prometheus drops the series about cards.",
            evidence=(f"{scrape}: {scraped:.0f} samples scraped, {kept:.0f} kept",),
            fix="Let them through the monitor's metricRelabelings, or the job's "
            "metric_relabel_configs.",
        )
    return Finding(
        kind="no-series",
        problem=f"The scrape works, but `{query}` does not find its series.",
        evidence=(f"{scrape}: {scraped or 0:.0f} samples scraped",),
        fix="Samples with the node's own timestamps are lost if its clock is off. Set the clock, "
        "or honorTimestamps: false in the monitor (honor_timestamps in a job).",
    )


def _labels_lost(scrape: Scrape, count: int) -> Finding:
    return Finding(
        kind="labels-renamed",
        problem="The series arrive, but `namespace` and `pod` name the exporter, not the tenant.",
        evidence=(f"{scrape}: {count} series have exported_namespace",),
        fix="Set honorLabels: true in the monitor's endpoint (honor_labels in a job). The "
        "Prometheus object must not set overrideHonorLabels.",
    )
