"""`kubexpu setup`."""

import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.options import JsonOption, has_subcommand
from kubexpu.errors import UsageError

if TYPE_CHECKING:
    from kubexpu.host.setup.machine import Machine

app = typer.Typer(rich_markup_mode=None)


class CgroupDriver(enum.StrEnum):
    SYSTEMD = "systemd"
    CGROUPFS = "cgroupfs"


HostRoot = Annotated[
    Path,
    typer.Option(
        envvar="KUBEXPU_HOST_ROOT",
        exists=True,
        file_okay=False,
        help="Where the host's files are seen. Its programs run with that as their root.",
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Cgroups = Annotated[CgroupDriver | None, typer.Option(help="Default: that of kubelet.")]
RestartSeconds = Annotated[
    int, typer.Option(min=1, help="How long a restarted engine has to answer.")
]
Kubeconfig = Annotated[Path | None, typer.Option(help="To drain with. Default: kubelet's own.")]
Node = Annotated[str | None, typer.Option(help="This node's name. Default: as kubelet has it.")]
Drain = Annotated[bool, typer.Option(help="Empty the node before its driver is replaced.")]
Force = Annotated[bool, typer.Option("--force", help="Also evict pods that have no controller.")]
DrainSeconds = Annotated[int, typer.Option(min=1, help="How long its pods have to leave.")]
Reboot = Annotated[bool, typer.Option("--reboot", help="Reboot when the plan comes to it.")]
Installer = Annotated[Path | None, typer.Option(metavar="FILE", help="The vendor's .run file.")]


@app.callback(
    invoke_without_command=True,
    epilog="Example: kubexpu setup --ascend-driver DRIVER.run --ascend-firmware FIRMWARE.run",
)
def node(
    context: typer.Context,
    nvidia_driver: Annotated[
        int | None,
        typer.Option(
            metavar="BRANCH",
            min=384,
            help="Such as 580. Default: the installed one, or the newest.",
        ),
    ] = None,
    cuda: Annotated[bool, typer.Option("--cuda", help="Also install the CUDA toolkit.")] = False,
    fabric_manager: Annotated[
        bool, typer.Option("--fabric-manager", help="Install it even if no NVSwitch shows.")
    ] = False,
    ascend_driver: Installer = None,
    ascend_firmware: Installer = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Give up a plan that was begun, and make a new one.")
    ] = False,
    cgroup_driver: Cgroups = None,
    drain: Drain = True,
    force: Force = False,
    drain_seconds: DrainSeconds = 600,
    kubeconfig: Kubeconfig = None,
    node: Node = None,
    reboot: Reboot = False,
    restart_seconds: RestartSeconds = 60,
    host_root: HostRoot = Path("/"),
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: JsonOption = False,
) -> None:
    """Prepare this node: drivers, firmware and the container runtime.

    It shows its plan and asks. After a reboot or a failure, run it again and it goes on.
    """
    if has_subcommand(context):
        return
    from kubexpu.cli.setup_dialogue import Dialogue
    from kubexpu.host.setup.machine import Machine
    from kubexpu.host.setup.request import Manner, Request

    machine = Machine(host_root)
    request = Request(
        nvidia_branch=nvidia_driver,
        cuda=cuda,
        fabric_manager=fabric_manager,
        ascend_driver=_on_host(machine, ascend_driver),
        ascend_firmware=_on_host(machine, ascend_firmware),
    )
    manner = Manner(
        kubeconfig=_on_host(machine, kubeconfig),
        node=node,
        drain=drain,
        force=force,
        drain_seconds=drain_seconds,
        reboot=reboot,
        afresh=afresh,
        cgroup_driver=cgroup_driver,
    )
    Dialogue(machine, dry_run, yes, as_json, restart_seconds).set_up(request, manner)


@app.command(epilog="Example: kubexpu setup runtime --config /etc/docker/daemon.json --dry-run")
def runtime(
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Edit this file, without asking or restarting anything."),
    ] = None,
    cgroup_driver: Cgroups = None,
    restart_seconds: RestartSeconds = 60,
    host_root: HostRoot = Path("/"),
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: JsonOption = False,
    unattended: Annotated[
        bool,
        typer.Option(
            "--unattended",
            help="Do not ask, stop no container, and pass over a host without cards.",
        ),
    ] = False,
) -> None:
    """Have containerd, Docker or CRI-O give cards to containers."""
    if config and unattended:
        raise UsageError("--unattended is for a host's engines, and --config for one file")
    from kubexpu.cli.setup_dialogue import Dialogue
    from kubexpu.host.setup.machine import Machine

    agreed = yes or unattended or bool(config)
    dialogue = Dialogue(Machine(host_root), dry_run, agreed, as_json, restart_seconds)
    dialogue.set_up_runtime(config, cgroup_driver, unattended)


@app.command(epilog="Example: kubexpu setup undo --dry-run")
def undo(
    drain: Drain = True,
    force: Force = False,
    drain_seconds: DrainSeconds = 600,
    kubeconfig: Kubeconfig = None,
    node: Node = None,
    reboot: Reboot = False,
    restart_seconds: RestartSeconds = 60,
    host_root: HostRoot = Path("/"),
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: JsonOption = False,
) -> None:
    """Take back what setup has done to this node."""
    from kubexpu.cli.setup_dialogue import Dialogue
    from kubexpu.host.setup.machine import Machine
    from kubexpu.host.setup.request import Manner

    machine = Machine(host_root)
    manner = Manner(
        kubeconfig=_on_host(machine, kubeconfig),
        node=node,
        drain=drain,
        force=force,
        drain_seconds=drain_seconds,
        reboot=reboot,
    )
    Dialogue(machine, dry_run, yes, as_json, restart_seconds).undo(manner)


@app.command(epilog="Example: kubexpu setup check docker.io/library/ubuntu:22.04")
def check(
    image: Annotated[str, typer.Argument(help="Any image with glibc that this node has.")],
    host_root: HostRoot = Path("/"),
    as_json: JsonOption = False,
) -> None:
    """Run a plain container with cards, to tell a runtime's fault from one of Kubernetes."""
    import msgspec

    from kubexpu.cli.output import print_json, printable, progress
    from kubexpu.host.setup.machine import Machine
    from kubexpu.host.setup.trial import try_container

    if image.startswith("-"):
        raise UsageError(f"{image} is no image's name")
    with progress() as report:
        report("Running containers")
        trial = try_container(Machine(host_root), image)
    if as_json:
        print_json({"format": 1, **msgspec.to_builtins(trial)})
    else:
        for attempt in trial.attempts:
            print(f"{'ok' if attempt.passed else 'FAILED':7}{attempt.layer:8}{attempt.command}")
        if trial.fault:
            for line in trial.attempts[-1].output.splitlines()[-8:]:
                print(f"  {printable(line)}")
        print(trial.advice)
    raise typer.Exit(1 if trial.fault else 0)


def _on_host(machine: "Machine", file: Path | None) -> str | None:
    if file is None:
        return None
    if not file.is_file():
        raise UsageError(f"there is no file {file}")
    if (path := machine.spell(file)) is None:
        raise UsageError(f"{file} is outside {machine.root}, where the host cannot see it")
    return path
