"""`kubexpu cordon` and `kubexpu uncordon`."""

from pathlib import Path
from typing import Annotated

import typer

from kubexpu.cli.options import JsonOption, UsersKubeconfig
from kubexpu.cli.output import print_json, printable

LONGEST_REASON = 200

NodeArgument = Annotated[
    str, typer.Argument(metavar="NODE", help="As `kubectl get nodes` names it.")
]
ChipArgument = Annotated[str, typer.Argument(metavar="CHIP", help="Its index, id or UUID.")]


def cordon(
    node: NodeArgument,
    chip: ChipArgument,
    reason: Annotated[str, typer.Option(help="Shown in events, and to pods that wait.")] = "",
    kubeconfig: UsersKubeconfig = None,
    as_json: JsonOption = False,
) -> None:
    """Keep new pods off a chip. Those on it stay.

    Example: kubexpu cordon node-0 3 --reason "fan rattles"
    """
    if len(reason) > LONGEST_REASON:
        problem = f"it has {len(reason)} characters, and at most {LONGEST_REASON} are kept"
        raise typer.BadParameter(problem, param_hint="--reason")
    _change(kubeconfig, node, chip, printable(" ".join(reason.split())), as_json)


def uncordon(
    node: NodeArgument,
    chip: ChipArgument,
    kubeconfig: UsersKubeconfig = None,
    as_json: JsonOption = False,
) -> None:
    """Return a chip from a cordon or from quarantine, and forget its past faults.

    Example: kubexpu uncordon node-0 3
    """
    _change(kubeconfig, node, chip, None, as_json)


def _change(
    kubeconfig: Path | None, node: str, name: str, reason: str | None, as_json: bool
) -> None:
    import asyncio

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.kube.api import connect
    from kubexpu.kube.cordon_writes import Outcome, set_cordon

    async def change() -> Outcome:
        async with connect(users_kubeconfig(kubeconfig), from_afar=True) as api:
            return await set_cordon(api, node, name, reason)

    outcome = asyncio.run(change())
    chip, cordoned = outcome.chip, reason is not None
    chip_id = chip.id if chip else outcome.uuid
    hold, fault = outcome.before.holds.get(chip_id), outcome.before.faults.get(chip_id)
    if as_json:
        names = {"node": node, "chip": chip_id, "uuid": outcome.uuid}
        codes = {"was": hold and hold.code, "fault": fault and fault.code}
        print_json({**names, "cordoned": cordoned, **codes})
        return
    subject = f"Chip {chip.index} ({chip.id})" if chip else f"Chip {chip_id}"
    if cordoned:
        lines = [f"{subject} on {node} is cordoned. It takes no new pod; those on it stay."]
    else:
        lines = [f"{subject} on {node} is uncordoned, once the node's agent has seen this."]
        lines += [f"It was {hold}."] if hold else []
        lines += [f"It has the fault {fault}, which counts while it lasts."] if fault else []
    print("\n".join(map(printable, lines)))
