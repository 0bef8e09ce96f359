"""`kubexpu simulate`: how tightly the scheduler would pack a trace."""

import contextlib
import csv
import os
from pathlib import Path
from typing import Annotated

import typer

from kubexpu.cli.options import JsonOption
from kubexpu.cli.output import print_json, progress
from kubexpu.errors import UsageError
from kubexpu.model.units import counted

PROGRESS_STEPS = 10


def simulate(
    nodes: Annotated[
        Path, typer.Option(metavar="CSV", help="Columns: sn, cpu_milli, memory_mib, gpu, model.")
    ],
    pods: Annotated[
        Path,
        typer.Option(
            metavar="CSV",
            help="Columns: name, cpu_milli, memory_mib, num_gpu, gpu_milli, and perhaps gpu_spec.",
        ),
    ],
    placements: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write each pod's node and cards as CSV.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Offer a trace's pods, in file order, to the scheduler's placement code.

    Example: kubexpu simulate --nodes nodes.csv --pods pods.csv --placements out.csv
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More only spin on arrays this small.
    from kubexpu.replay.offering import replay
    from kubexpu.replay.trace import CARD, read_nodes, read_pods

    cluster, offered = read_nodes(nodes), read_pods(pods)
    if placements and placements.is_file() and any(map(placements.samefile, (nodes, pods))):
        raise UsageError(f"{placements} is part of the trace; give --placements another file")

    placed = []
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(
                (placements or Path(os.devnull)).open("w", encoding="utf-8", newline="")
            )
        except OSError as error:
            raise UsageError(f"cannot write {placements}: {error.strerror}") from None
        report = stack.enter_context(progress())
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("name", "node", "cards"))
        stride = max(len(offered) // PROGRESS_STEPS, 1)
        for count, (pod, seat) in enumerate(zip(offered, replay(cluster, offered), strict=True)):
            if count % stride == 0:
                report(f"Offered {count} of {counted(len(offered), 'pod')}")
            if seat is None:
                writer.writerow((pod.name, "", ""))
            else:
                writer.writerow((pod.name, seat.node, "|".join(map(str, seat.cards))))
                placed.append(pod)

    cards = sum(node.cards for node in cluster)
    arrived = sum(pod.demand_milli for pod in offered) / CARD
    allocated = sum(pod.demand_milli for pod in placed) / CARD
    summary = {
        "nodes": len(cluster),
        "cards": cards,
        "pods": len(offered),
        "placed": len(placed),
        "unplaced": len(offered) - len(placed),
        "arrived_cards": arrived,
        "allocated_cards": allocated,
        "arrived_percent": round(100 * arrived / cards, 3) if cards else None,
        "allocated_percent": round(100 * allocated / cards, 3) if cards else None,
    }
    if as_json:
        print_json(summary)
        return
    print(f"Placed {len(placed)} of {counted(len(offered), 'pod')}", end=" ")
    print(f"on {counted(len(cluster), 'node')} with {counted(cards, 'card')}.")
    if cards:
        print(f"They asked for {arrived / cards:.2%} of the cards,", end=" ")
        print(f"and {allocated / cards:.2%} are allocated.")
