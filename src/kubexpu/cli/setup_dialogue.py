"""How `kubexpu setup` shows its plan, asks, and tells the outcome."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from kubexpu.cli.ending import ending_as_on_ctrl_c
from kubexpu.cli.output import print_json, printable, progress
from kubexpu.errors import KubexpuError
from kubexpu.host.setup import planning
from kubexpu.host.setup.applying import Applier
from kubexpu.host.setup.journal import Journal, read_journal, sole_use
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.request import Manner, Request
from kubexpu.host.setup.runtime.planning import plan_for_file
from kubexpu.host.setup.runtime.restarting import reconfigure
from kubexpu.host.setup.steps import Plan, Reconfigure

_OUTCOMES = {
    "unchanged": "Nothing to change.",
    "planned": "Nothing was changed: this was a dry run.",
    "done": "Done.",
    "reboot": "Reboot this node, and then run `kubexpu {}` to finish.",
    "rebooting": "Rebooting. Afterwards, run `kubexpu {}` to finish.",
}


@dataclass(frozen=True)
class Dialogue:
    machine: Machine
    dry_run: bool
    yes: bool
    as_json: bool
    restart_seconds: int

    def set_up(self, request: Request, manner: Manner) -> None:
        with self._journal() as journal:
            plan = planning.plan_node(self.machine, journal, request, manner)
            if self._agrees(plan):
                if not planning.resumes(journal, request, manner):
                    journal.request, journal.undoing = request, False
                self._finish(plan, journal, manner, "setup")

    def undo(self, manner: Manner) -> None:
        with self._journal() as journal:
            plan = planning.plan_undo(self.machine, journal, manner)
            if self._agrees(plan):
                journal.undo, journal.undoing = [], True
                self._finish(plan, journal, manner, "setup undo")

    def set_up_runtime(
        self, config: Path | None, cgroup_driver: str | None, unattended: bool = False
    ) -> None:
        if config:
            plan, is_the_hosts = plan_for_file(self.machine, config, cgroup_driver)
        else:
            planner = planning.plan_runtime_unattended if unattended else planning.plan_runtime
            plan, is_the_hosts = planner(self.machine, cgroup_driver), True
        if not self._agrees(plan):
            return
        if is_the_hosts:
            with self._journal() as journal, progress() as report:
                applier = Applier(self.machine, journal, report, self.restart_seconds)
                for step in plan.steps:
                    applier.take(step)
        else:
            (change,) = plan.steps[0].actions
            assert isinstance(change, Reconfigure)
            reconfigure(Machine(Path("/")), change, self.restart_seconds)
        self._tell(plan, "done")

    @contextmanager
    def _journal(self) -> Iterator[Journal]:
        # So that a lost terminal too waits for an installer, or brings an engine's old files back.
        with nullcontext() if self.dry_run else sole_use(self.machine), ending_as_on_ctrl_c():
            yield read_journal(self.machine)

    def _finish(self, plan: Plan, journal: Journal, manner: Manner, command: str) -> None:
        journal.todo = list(plan.steps)
        with progress() as report:
            applier = Applier(self.machine, journal, report, self.restart_seconds)
            try:
                is_finished = applier.finish_plan()
            except KubexpuError as error:
                advice = f"Once that is mended, `kubexpu {command}` goes on from there"
                stages = {step.stage for step in journal.todo}
                if "uncordon" in stages and "prepare" not in stages:
                    advice += ". Until then the node may be cordoned"
                raise KubexpuError(f"{journal.todo[0].title}: {error}\n{advice}") from error
        outcome = "done" if is_finished else "rebooting" if manner.reboot else "reboot"
        self._tell(plan, outcome, applier.remarks, command)
        if outcome == "rebooting":
            self.machine.run(("systemctl", "reboot"))

    def _agrees(self, plan: Plan) -> bool:
        asks = bool(plan.steps) and not (self.dry_run or self.yes)
        if asks or not self.as_json:
            for line in _lines(plan):
                print(printable(line.expandtabs()), file=sys.stderr if self.as_json else sys.stdout)
        if not plan.steps or self.dry_run:
            self._tell(plan, "planned" if plan.steps else "unchanged")
            return False
        sys.stdout.flush()
        if asks:
            print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise KubexpuError("nothing was changed; answer y, or give --yes")
        return True

    def _tell(
        self, plan: Plan, outcome: str, remarks: list[str] | None = None, command: str = ""
    ) -> None:
        is_unfinished = plan.by_hand and not outcome.startswith("reboot")
        if self.as_json:
            steps = [{"title": step.title, "changes": step.lines()} for step in plan.steps]
            notes = [*dict.fromkeys(plan.notes), *(remarks or ())]
            print_json({"format": 1, "outcome": outcome, "steps": steps, "notes": notes})
        else:
            for remark in remarks or ():
                print(f"Note: {printable(remark)}.")
            if not is_unfinished:
                print(_OUTCOMES[outcome].format(command))
        sys.stdout.flush()
        if is_unfinished:
            raise KubexpuError(plan.by_hand)


def _lines(plan: Plan) -> Iterator[str]:
    for number, step in enumerate(plan.steps, 1):
        yield f"{number}. {step.title}"
        yield from (f"   {line}" for line in step.lines())
    yield from (f"Note: {note}." for note in dict.fromkeys(plan.notes))
