"""`kubexpu verify`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.ending import ending_as_on_ctrl_c
from kubexpu.cli.options import JsonOption, LeaseOption, UsersKubeconfig, namespaced
from kubexpu.cli.output import print_json, printable, progress
from kubexpu.cli.run import install_simulated_cards
from kubexpu.errors import UsageError

if TYPE_CHECKING:
    from kubexpu.host.verify.cluster.command import Settings
    from kubexpu.host.verify.cluster.report import ClusterReport
    from kubexpu.host.verify.report import Report


def verify(
    nodes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NODE]...", help="Default: every node with cards."),
    ] = None,
    selector: Annotated[
        str, typer.Option("--selector", "-l", metavar="LABELS", help="Choose nodes by label.")
    ] = "",
    image: Annotated[
        str | None,
        typer.Option(
            "--image",
            metavar="IMAGE",
            help="Default: the agent's. On Ascend, one with CANN lets more be checked.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", metavar="NAME", help="For the pods. Default: kubexpu's own."
        ),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, max=86400, metavar="SECONDS", help="For all checks of a cluster.")
    ] = 300,
    kubeconfig: UsersKubeconfig = None,
    lease: LeaseOption = "kubexpu/kubexpu-scheduler",
    local: Annotated[
        bool, typer.Option("--local", help="Check this host's cards, with no cluster.")
    ] = False,
    simulate: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="With --local: a simulated server, such as 910b."),
    ] = None,
    seconds: Annotated[
        int, typer.Option(min=1, max=3600, help="How long each throughput is measured.")
    ] = 5,
    as_json: JsonOption = False,
) -> None:
    """Prove with workloads that whole cards, gangs, slices and their metrics work.

    It evicts nobody, and deletes its pods afterwards, also on Ctrl-C.

    Example: kubexpu verify
    Example: kubexpu verify gpu-1 gpu-2 --json
    Example: kubexpu verify -l accelerator=huawei-Ascend910 --image example/cann:8.2
    Example: kubexpu verify --local --simulate 910b
    """
    if local and (nodes or selector or image or namespace or kubeconfig):
        raise UsageError("--local checks this host, and takes no nodes or options of a cluster")
    if simulate and not local:
        raise UsageError("--simulate goes with --local; for a simulated cluster, see `sandbox up`")
    if nodes and selector:
        raise UsageError("choose nodes either by name or with --selector")
    if namespace is not None and not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"'{printable(namespace)}' is not the name of a namespace")
    if local:
        raise typer.Exit(1 if _report_host(simulate, seconds, as_json).failed else 0)

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.host.verify.cluster.command import Settings

    kubeconfig = users_kubeconfig(kubeconfig)
    settings = Settings(
        kubeconfig=kubeconfig,
        nodes=nodes or (),
        selector=selector,
        lease=namespaced(lease, "--lease"),
        namespace=namespace,
        image=image,
        fallback_image=_sandbox_image(kubeconfig),
        seconds=seconds,
        timeout=timeout,
    )
    raise typer.Exit(1 if _report_cluster(settings, as_json).failed else 0)


def _report_cluster(settings: "Settings", as_json: bool) -> "ClusterReport":
    import asyncio

    import msgspec

    from kubexpu.host.verify.cluster.command import verify_cluster
    from kubexpu.host.verify.cluster.signals import Interrupted

    try:
        with progress() as show:
            report = asyncio.run(verify_cluster(settings, lambda step: show(printable(step))))
    except Interrupted:
        raise KeyboardInterrupt from None
    if as_json:
        print_json({"format": 1, "failed": report.failed, **msgspec.to_builtins(report)})
    else:
        print(*map(printable, report.lines()), sep="\n")
    return report


def _sandbox_image(kubeconfig: Path | None) -> str | None:
    """The sandbox's agents are processes, so they have no image to lend."""
    from kubexpu.sandbox.images import WORKLOAD_IMAGE
    from kubexpu.sandbox.layout import Layout

    path = kubeconfig or os.environ.get("KUBECONFIG")
    is_sandbox = path and Layout(Path(path).resolve().parent).plan_file.exists()
    return WORKLOAD_IMAGE if is_sandbox else None


def _report_host(model: str | None, seconds: int, as_json: bool) -> "Report":
    import msgspec

    from kubexpu.host.run.command import refuse_nesting

    refuse_nesting()
    report = _verify_host(model, seconds)
    if as_json:
        cards = {"cards": "real" if model is None else "simulated", "model": model}
        print_json({"format": 1, **cards, "failed": report.failed, **msgspec.to_builtins(report)})
    else:
        print(_headline(model), "", *report.lines(), sep="\n")
    return report


def _verify_host(model: str | None, seconds: int) -> "Report":
    from kubexpu.host.run.lifetime import temporary_directory
    from kubexpu.host.run.state import State, default_directory
    from kubexpu.host.verify.command import verify_host

    root, run = Path("/"), [sys.executable, "-P", "-m", "kubexpu", "run"]
    if model is not None:
        state = State(temporary_directory())
        root, _ = install_simulated_cards(state, model)
        run += ["--simulate", model, "--state", str(state.directory)]
    try:
        # The tenants have sessions of their own, so they are stopped on the way out.
        with ending_as_on_ctrl_c(), progress() as show:
            return verify_host(root, run, seconds=seconds, progress=show)
    finally:
        if model is None and default_directory().is_dir():
            with suppress(UsageError):  # The report already says that it cannot be written.
                State(default_directory()).tidy()


def _headline(model: str | None) -> str:
    if model is None:
        return "kubexpu verify --local, on this host's real hardware"
    return f"kubexpu verify --local, on simulated cards ({model}); nothing ran on real hardware"
