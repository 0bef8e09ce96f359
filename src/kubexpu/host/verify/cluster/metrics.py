"""Waits for a test pod's series on its agent's metrics page."""

import asyncio
import time
from collections.abc import Iterator

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from kubexpu.host.doctor.metrics.exporters import Instance
from kubexpu.host.doctor.metrics.survey import is_refusal
from kubexpu.host.verify.cluster.sighting import Sighting
from kubexpu.host.verify.cluster.stage import Stage
from kubexpu.host.verify.memory import CHUNK_MIB
from kubexpu.host.verify.report import Finding, judged, not_checked
from kubexpu.kube.api import Api, ApiError
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import CHIP, CONTAINER, METRICS_PATH
from kubexpu.model.readings import SAMPLE_SECONDS
from kubexpu.model.units import MIB

_PATIENCE_SECONDS = 3 * SAMPLE_SECONDS
_ANSWER_SECONDS = 10
_LARGEST_PAGE_BYTES = 64 * MIB

_LIMIT, _USED = (CONTAINER[f"memory_{each}_bytes"].name for each in ("limit", "used"))
_REFUSED = CONTAINER["allocations_refused_total"].name
_TENANTS = CHIP["tenants"].name


class Metrics:
    def __init__(self, api: Api, stage: Stage, agent: Instance) -> None:
        self._api, self._stage, self._agent = api, stage, agent
        self._samples: list[Sample] = []

    async def check(self, seen: Sighting, subject: str) -> Finding:
        if not self._agent.port:
            return not_checked("the agent's metrics are turned off")
        since = time.monotonic()
        while True:
            try:
                await self._scrape()
                wrong = "; ".join(self._departures(seen))
            except TimeoutError:
                return not_checked(
                    f"port {self._agent.port} of the node gave the API server no answer in "
                    f"{_ANSWER_SECONDS} s; a firewall may lie between them"
                )
            except ApiError as error:
                if is_refusal(error):
                    return not_checked(str(error))
                wrong = f"port {self._agent.port} of the node serves no metrics: {error}"
            if not wrong:
                return judged(True, f"{subject} is there with {seen.cap_mib} MiB")
            if (waited := time.monotonic() - since) > _PATIENCE_SECONDS or self._stage.is_overdue:
                return judged(False, f"for {subject}, after {waited:.0f} s, {wrong}")
            await self._stage.pause()

    def is_alone(self, seen: Sighting) -> bool:
        """By the last page that was read."""
        on_chip = (each for each in self._samples if each.labels.get("chip") == seen.chips[0].id)
        return all(each.value <= 1 for each in on_chip if each.name == _TENANTS)

    async def _scrape(self) -> None:
        async with asyncio.timeout(_ANSWER_SECONDS):
            page = await self._api.read(self._agent.proxy_path + METRICS_PATH, _LARGEST_PAGE_BYTES)
        lines = page.decode(errors="replace").splitlines()
        wanted = (line for line in lines if line.startswith((_LIMIT, _USED, _REFUSED, _TENANTS)))
        families = text_string_to_metric_families("\n".join(wanted))
        self._samples = [sample for family in families for sample in family.samples]

    def _departures(self, seen: Sighting) -> Iterator[str]:
        labels = {"workload_namespace": seen.pod.namespace, "workload_pod": seen.pod.name}
        values = {s.name: s.value for s in self._samples if labels.items() <= s.labels.items()}
        allocations = seen.named("alloc") if seen.has_runtime else []
        cap = seen.cap_mib * MIB
        bounds = {_LIMIT: (cap, cap)}
        # DCMI does not tell what most vNPUs use.
        is_vnpu = seen.is_split and seen.vendor is Vendor.ASCEND
        if allocations and not allocations[-1].code and not is_vnpu:
            bounds[_USED] = CHUNK_MIB * MIB, cap
        if refusals := sum(1 for step in allocations if step.code):
            bounds[_REFUSED] = 1, refusals
        for name, (least, most) in bounds.items():
            if name not in values:
                yield f"{name} is absent"
            elif not least <= values[name] <= most:
                due = least if least == most else f"from {least} to {most}"
                yield f"{name} is {values[name]:.0f}, and not {due}"
