"""`kubexpu agent` and `kubexpu scheduler`."""

import logging
import os
import re
from collections.abc import Coroutine, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubexpu.cli import metrics_options as metrics
from kubexpu.cli.options import LeaseOption, namespaced

if TYPE_CHECKING:
    from kubexpu.model.gangs import Tier

Kubeconfig = Annotated[
    Path | None,
    typer.Option(help="Default: the pod's service account, or else your own kubeconfig."),
]


def agent(
    node: Annotated[str, typer.Option(envvar="NODE_NAME", help="This node's name.")],
    kubeconfig: Kubeconfig = None,
    slices_per_card: Annotated[
        int, typer.Option(min=1, max=100, help="1 leaves Ascend's device sharing as it is.")
    ] = 20,
    cce_names: Annotated[
        bool,
        typer.Option("--cce-names", help="Advertise Ascend chips under Huawei Cloud CCE's names."),
    ] = False,
    driver_file: Annotated[
        list[Path] | None,
        typer.Option(help="A further host path to mount in every card container. Repeatable."),
    ] = None,
    host_root: Annotated[
        Path, typer.Option(help="Where the host's /usr, /etc, /dev and /sys are seen.")
    ] = Path("/"),
    kubelet_dir: Annotated[Path, typer.Option(help="Kubelet's root directory.")] = Path(
        "/var/lib/kubelet"
    ),
    profiles: Annotated[
        str, typer.Option(metavar="NAMESPACE/NAME", help="The ConfigMap of hardware profiles.")
    ] = "kubexpu/kubexpu-profiles",
    quarantine_after: Annotated[
        int, typer.Option(min=0, max=100, help="Outages that quarantine a chip; 0 for never.")
    ] = 3,
    quarantine_hours: Annotated[
        int, typer.Option(min=1, max=8760, help="How long an outage counts towards that.")
    ] = 24,
    evict_on_fault: Annotated[
        bool, typer.Option("--evict-on-fault", help="Evict the pods on a faulty chip.")
    ] = False,
    reset_idle_chips: Annotated[
        bool, typer.Option("--reset-idle-chips", help="Reset a faulty chip once it is idle.")
    ] = False,
    tolerate_process: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="May use chips unassigned, as Xorg may. Repeatable."),
    ] = None,
    metrics_address: metrics.MetricsAddresses = None,
    metrics_port: metrics.MetricsPort = 9400,
    metrics_names: metrics.MetricsNames = metrics.ALL_NAMES,
    probe_port: Annotated[
        int, typer.Option(min=0, max=65535, help="For /livez and /readyz on loopback; 0 for none.")
    ] = 0,
) -> None:
    """Serve this node's cards to kubelet."""
    _keep_numpy_to_one_thread()
    # Before gRPC is imported. Our children all exec, and its fork handlers abort one now and then.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    from kubexpu.agent.health.policy import HealthPolicy
    from kubexpu.agent.service import serve
    from kubexpu.agent.settings import Settings

    for path in driver_file or ():
        if not path.is_absolute():
            raise typer.BadParameter(f"{path} is not an absolute path", param_hint="--driver-file")
    settings = Settings(
        node=node,
        kubeconfig=kubeconfig,
        cce_names=cce_names,
        slices_per_card=slices_per_card,
        driver_files=tuple(driver_file or ()),
        host_root=host_root,
        kubelet_dir=kubelet_dir,
        profiles=namespaced(profiles, "--profiles"),
        metrics_addresses=metrics.read_addresses(metrics_address),
        metrics_port=metrics_port,
        metrics_names=metrics.read_names(metrics_names),
        probe_port=probe_port,
        health=HealthPolicy(
            quarantine_after=quarantine_after,
            quarantine_hours=quarantine_hours,
            evicts=evict_on_fault,
            resets=reset_idle_chips,
            tolerated=(*HealthPolicy.tolerated, *(tolerate_process or ())),
        ),
    )
    _run(serve(settings))


def scheduler(
    tls_cert: Annotated[
        Path | None,
        typer.Option(help="The webhook's certificate. Default: the replicas renew their own."),
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    kubeconfig: Kubeconfig = None,
    webhook_port: Annotated[
        int, typer.Option(min=1, max=65535, help="Where the API server calls the webhook.")
    ] = 8443,
    also_serve: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A schedulerName to serve besides kubexpu, such as volcano. Repeatable.",
        ),
    ] = None,
    agent_user: Annotated[
        str, typer.Option(help="The one user who may change a pod's assignment.")
    ] = "system:serviceaccount:kubexpu:kubexpu-agent",
    lease: LeaseOption = "kubexpu/kubexpu-scheduler",
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LABEL", help="A tier of the network, lowest first. Repeatable."),
    ] = None,
    reserve_after: Annotated[
        float, typer.Option(min=0, help="Seconds that a job waits before room is reserved for it.")
    ] = 30,
    turn_after: Annotated[
        float,
        typer.Option(min=0, help="Seconds until a job above its queue's share gets a turn."),
    ] = 3600,
    keep_place: Annotated[
        float, typer.Option(min=0, help="Seconds for which a gang keeps a lost member's place.")
    ] = 60,
    metrics_port: metrics.MetricsPort = 9401,
    metrics_names: metrics.MetricsNames = metrics.ALL_NAMES,
    certificate_seconds: Annotated[
        int, typer.Option(min=30, max=315_360_000, help="The life of a certificate of their own.")
    ] = 7_776_000,
    definitions: Annotated[
        bool, typer.Option(help="Define PodGroup and Queue where they are missing.")
    ] = True,
    runtime_class: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HANDLER", help="Create it where it is missing. Repeatable."),
    ] = None,
) -> None:
    """Place card pods, and serve the admission webhook."""
    _keep_numpy_to_one_thread()
    from kubexpu.kube.keys import SCHEDULER_NAME
    from kubexpu.placement.jobs.roster import Terms
    from kubexpu.scheduler.service import Settings, serve

    if bool(tls_cert) != bool(tls_key):
        raise typer.BadParameter("give both or neither", param_hint="--tls-cert and --tls-key")
    settings = Settings(
        kubeconfig=kubeconfig,
        terms=Terms(
            schedulers=(SCHEDULER_NAME, *(also_serve or ())),
            tiers=_read_tiers(tier),
            reserve_after_seconds=reserve_after,
            turn_after_seconds=turn_after,
            keep_place_seconds=keep_place,
        ),
        lease=namespaced(lease, "--lease"),
        agent_user=agent_user,
        webhook_port=webhook_port,
        tls_certificate=tls_cert,
        tls_key=tls_key,
        certificate_life=timedelta(seconds=certificate_seconds),
        installs_definitions=definitions,
        runtime_classes=dict(_read_pairs(runtime_class, "--runtime-class", "NAME=HANDLER")),
        metrics_port=metrics_port,
        metrics_names=metrics.read_names(metrics_names),
    )
    _run(serve(settings))


def _read_tiers(texts: list[str] | None) -> "tuple[Tier, ...]":
    from kubexpu.model.gangs import DEFAULT_TIERS, Tier

    return (
        tuple(Tier(*pair) for pair in _read_pairs(texts, "--tier", "NAME=LABEL")) or DEFAULT_TIERS
    )


def _read_pairs(texts: list[str] | None, option: str, form: str) -> Iterator[tuple[str, str]]:
    for text in texts or ():
        if not (pair := re.fullmatch(r"([\w.-]+)=([\w./-]+)", text)):
            raise typer.BadParameter(f"{text} is not {form}", param_hint=option)
        yield pair[1], pair[2]


def _keep_numpy_to_one_thread() -> None:
    """Before it is imported. Its thread for each core only spins on matrices as small as ours."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _run(service: Coroutine[Any, Any, None]) -> None:
    import uvloop

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        uvloop.run(service)
    except ExceptionGroup as group:
        # A service's log is where its failures are looked for, and it is restarted from outside.
        logging.exception("stopping")
        raise group.exceptions[0] from None
