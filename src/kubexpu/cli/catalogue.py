"""Every command, and where it is defined. A command is imported only once it is named."""

import importlib
from typing import NamedTuple

import typer

from kubexpu.cli.help import Command, Group


class Entry(NamedTuple):
    source: str
    """A module of this package, and in it a function or a Typer with subcommands."""
    summary: str
    example: str = ""
    """For a command whose docstring or epilog has no line that begins with "Example: "."""
    takes_a_command: bool = False
    """What follows its first argument is another program's, also if it looks like an option."""


SECTIONS = {
    "Try it": {
        "demo": Entry("demo:demo", "Run example workloads on simulated cards."),
        "sandbox": Entry(
            "sandbox:app",
            "Keep a real local Kubernetes with simulated cards.",
            "kubexpu sandbox up --nodes a100,910b",
        ),
        "simulate": Entry("simulate:simulate", "See how tightly a trace's pods would be packed."),
    },
    "Use cards": {
        "check": Entry("check:check", "Validate the card requests in manifests, offline."),
        "explain": Entry("explain:explain", "Say why a pod waits, and what would fit."),
        "top": Entry("top:top", "Show who holds which card, and uses how much."),
        "dashboard": Entry("dashboard:dashboard", "Show the same as a page."),
        "run": Entry("run:run", "Run a command in a slice, with no cluster.", takes_a_command=True),
    },
    "Look after nodes": {
        "doctor": Entry("doctor:app", "Find the first broken layer, and its fix."),
        "setup": Entry("setup:app", "Prepare this node's drivers and container runtime."),
        "verify": Entry("verify:verify", "Prove with a workload that the cards work."),
        "inspect": Entry("inspect:inspect", "Read saved output of npu-smi or nvidia-smi."),
        "cordon": Entry("cordon:cordon", "Keep new pods off a chip."),
        "uncordon": Entry("cordon:uncordon", "Return a chip to service."),
        "chart": Entry("chart:chart", "Print the path of the Helm chart."),
        "monitoring": Entry("monitoring:monitoring", "Print what Prometheus and Grafana need."),
    },
    "Services": {
        "agent": Entry(
            "services:agent",
            "Serve this node's cards to kubelet.",
            "kubexpu agent --node worker-3 --slices-per-card 10",
        ),
        "scheduler": Entry(
            "services:scheduler",
            "Place card pods, and serve the admission webhook.",
            "kubexpu scheduler --tls-cert tls.crt --tls-key tls.key --also-serve volcano",
        ),
        "cluster": Entry(
            "lifecycle:app",
            "Prepare for an install, or clean up after one.",
            "kubexpu cluster clean",
        ),
    },
}
ENTRIES = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def load(name: str) -> Command | Group:
    entry = ENTRIES[name]
    module, _, attribute = entry.source.partition(":")
    source = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
    holder = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(source, typer.Typer):
        for subcommand in source.registered_commands:
            subcommand.cls = Command
        holder.add_typer(source, name=name, cls=Group)
    else:
        settings = {"allow_interspersed_args": not entry.takes_a_command}
        holder.command(name, cls=Command, context_settings=settings)(source)
    command = typer.main.get_group(holder).commands[name]
    assert isinstance(command, Command | Group)
    command.short_help = entry.summary
    command.examples = command.examples or [entry.example]
    return command
