"""`kubexpu explain`: why a pod waits."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubexpu.cli.options import JsonOption, LeaseOption, UsersKubeconfig, namespaced
from kubexpu.cli.output import print_json, printable, progress
from kubexpu.errors import KubexpuError, UsageError

if TYPE_CHECKING:
    from kubexpu.kube.snapshot import Snapshot
    from kubexpu.scheduler.explain.answers import Answer

KINDS = {
    **dict.fromkeys(("pod", "pods", "po"), "pod"),
    **dict.fromkeys(("gang", "job", "statefulset", "podgroup", "podgroups", "pg"), "gang"),
    **dict.fromkeys(("queue", "queues", "q"), "queue"),
}
HEADLINES = {
    "placed": "does not wait",
    "fits": "fits now",
    "later": "waits, and fits when others end",
    "never": "waits, and never fits as it is",
    "held": "is not for kubexpu to place now",
}


def explain(
    subject: Annotated[
        str, typer.Argument(metavar="POD", help="A pod's name; or gang/NAME, or queue/NAME.")
    ],
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Default: wherever the name is found.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save a snapshot, with no secrets.")
    ] = None,
    snapshot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer from a snapshot, offline.")
    ] = None,
    kubeconfig: UsersKubeconfig = None,
    lease: LeaseOption = "kubexpu/kubexpu-scheduler",
    as_json: JsonOption = False,
) -> None:
    """Say why a pod waits, and the smallest change with which it would fit.

    Example: kubexpu explain my-pod
    Example: kubexpu explain gang/train -n research --save cluster.json
    """
    import msgspec

    from kubexpu.kube.snapshot import load_snapshot, save_snapshot
    from kubexpu.scheduler.explain.answers import Explainer, Verdict
    from kubexpu.scheduler.explain.replay import Replay

    kind, namespace, name = _parse(subject, namespace)
    if snapshot and not snapshot.exists():
        raise UsageError(f"cannot read {snapshot}: there is no such file")
    taken = load_snapshot(snapshot) if snapshot else _take(kubeconfig, namespaced(lease, "--lease"))
    if save:
        save_snapshot(taken, save)
    explainer = Explainer(Replay(taken))
    if kind == "queue":
        answer = explainer.queue(name)
    else:
        answer = (explainer.gang if kind == "gang" else explainer.pod)(name, namespace)
    if as_json:
        print_json(msgspec.to_builtins(answer))
    else:
        print("\n".join(map(printable, _lines(answer))))
    raise typer.Exit(int(answer.verdict not in (Verdict.PLACED, Verdict.FITS)))


def _parse(subject: str, namespace: str | None) -> tuple[str, str | None, str]:
    """NAMESPACE/POD is taken too, as events spell pods that way."""
    match subject.split("/"):
        case [name] if name:
            return "pod", namespace, name
        case [kind, name] if name and kind.lower() in KINDS:
            return KINDS[kind.lower()], namespace, name
        case [space, name] if space and name and namespace in (None, space):
            return "pod", space, name
    raise UsageError(f"{printable(subject)} is not POD, gang/NAME or queue/NAME")


def _take(kubeconfig: Path | None, lease: tuple[str, str]) -> "Snapshot":
    import asyncio
    from http import HTTPStatus

    from kubexpu.cli.clusters import users_kubeconfig
    from kubexpu.kube.api import ApiError, connect
    from kubexpu.kube.snapshot import take_snapshot

    async def take() -> "Snapshot":
        async with connect(users_kubeconfig(kubeconfig), from_afar=True) as api:
            with progress() as report:
                return await take_snapshot(api, lease, report)

    try:
        return asyncio.run(take())
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        raise KubexpuError(
            f"{error}. Explaining takes the right to list what the scheduler lists; without it, "
            "`kubectl describe pod` shows the scheduler's own reason"
        ) from error


def _lines(answer: "Answer") -> Iterator[str]:
    is_queue = answer.subject.startswith("queue ")
    yield f"The {answer.subject}" + ("" if is_queue else f" {HEADLINES[answer.verdict]}.")
    # The summary ends with the first few reasons, which are set out in full below.
    summary = answer.summary
    if answer.blockers:
        summary = summary.partition(f". {answer.change or answer.blockers[0]}")[0]
    yield f"{summary[:1].upper()}{summary[1:].removesuffix('.')}."
    if answer.change:
        yield f"{answer.change}."
    for blocker in answer.blockers:
        nodes = ", ".join(blocker.examples)
        if more := blocker.nodes - len(blocker.examples):
            nodes += f" and {more} more"
        yield ""
        for_now = "beside its other members" if answer.verdict == "never" else "for now"
        when = "always" if blocker.lasting else for_now
        yield f"{nodes} ({blocker.hardware}): {blocker.rule}, {when}"
        yield f"  {blocker.examples[0]}: {blocker.reason}"
    if answer.queue or answer.ahead or answer.notes:
        yield ""
    if answer.queue:
        yield f"Use of the {answer.queue}"
    if answer.ahead:
        yield f"Ahead of it: {', '.join(answer.ahead)}"
    for place, job in enumerate(answer.jobs, 1):
        yield f"{place}. {job.subject} {HEADLINES[job.verdict]}: {job.summary}"
    yield from answer.notes
