"""Reads what a gang's member says about how it starts. All of it is the tenant's to write."""

import re
import secrets
from collections.abc import Iterator

from kubexpu.kube.api import Json
from kubexpu.kube.assignments import is_given
from kubexpu.kube.gangs import Marks, read_number
from kubexpu.kube.keys import FRAMEWORK
from kubexpu.kube.references import controller_of
from kubexpu.model.dialects.containers import GROUPS
from kubexpu.model.gangs import Framework, Membership
from kubexpu.model.launch import DEFAULT_PORT, Launch

RINGS_CONFIG = "rings-config-"
PORT_NAME = "ascendjob-port"
PORT_VARIABLES = {Framework.PYTORCH: "MASTER_PORT", Framework.MINDSPORE: "MS_SCHED_PORT"}

_VARIABLES_NAME = re.compile(r"kubexpu-gang-[0-9a-f]{16}")
_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


def read_launch(item: Json, marks: Marks, gang: Membership) -> Launch:
    metadata, spec, status = item["metadata"], item["spec"], item.get("status", {})
    framework = next((each for each in Framework if each == marks.get(FRAMEWORK)), None)
    sources = (source for each in spec["containers"] for source in each.get("envFrom", ()))
    names = [] if is_operated(metadata) else _rings_configs(metadata, marks, gang)
    mounted = [name for name in map(config_map_of, spec.get("volumes", ())) if name in names]
    return Launch(
        host_ip=status.get("hostIP"),
        pod_ip=status.get("podIP"),
        chips_given=is_given(metadata),
        framework=framework,
        variables=next(filter(None, map(_variables_in, sources)), None),
        port=next(_ports(spec, framework), DEFAULT_PORT) if framework else DEFAULT_PORT,
        host_network=bool(spec.get("hostNetwork")),
        rings_config=next(iter(mounted or names), None),
        mounts_rings_config=bool(mounted),
    )


def is_operated(metadata: Json) -> bool:
    """Ascend Operator fills its own jobs' ConfigMaps and directories."""
    return any(owner["kind"] == "AscendJob" for owner in metadata.get("ownerReferences", ()))


def config_map_of(volume: Json) -> str:
    return str(volume.get("configMap", {}).get("name", ""))


def variables_patch(spec: Json) -> Iterator[Json]:
    """Has each container wait for a ConfigMap of this pod's own, which the scheduler fills.

    It comes first, so kubelet lets every other source, and every `env` entry, override it.
    """
    ours = {"configMapRef": {"name": f"kubexpu-gang-{secrets.token_hex(8)}"}}
    for group in GROUPS:
        for position, container in enumerate(spec.get(group, ())):
            theirs = [each for each in container.get("envFrom", ()) if not _variables_in(each)]
            path = f"/spec/{group}/{position}/envFrom"
            yield {"op": "add", "path": path, "value": [ours, *theirs]}


def _variables_in(source: Json) -> str | None:
    name = source.get("configMapRef", {}).get("name", "")
    return name if _VARIABLES_NAME.fullmatch(name) else None


def _rings_configs(metadata: Json, marks: Marks, gang: Membership) -> list[str]:
    """By each name that its job goes by, the likeliest first."""
    workload = None
    if owner := controller_of(metadata):
        # A ReplicaSet is named after its Deployment and a hash.
        is_hashed = owner["kind"] == "ReplicaSet"
        workload = owner["name"].rpartition("-")[0] if is_hashed else owner["name"]
    jobs = filter(None, (marks.get("volcano.sh/job-name"), workload, gang.name))
    return [name for job in jobs if _OBJECT_NAME.fullmatch(name := RINGS_CONFIG + job)]


def _ports(spec: Json, framework: Framework) -> Iterator[int]:
    for container in spec["containers"]:
        for variable in container.get("env", ()):
            port = read_number(variable.get("value"))
            if port and variable["name"] == PORT_VARIABLES[framework]:
                yield port
    for container in spec["containers"]:
        ports = container.get("ports", ())
        yield from (port["containerPort"] for port in ports if port.get("name") == PORT_NAME)
