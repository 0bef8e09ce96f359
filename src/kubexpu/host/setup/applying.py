"""Carries out a plan, and notes in the journal how to take each step back."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack

from msgspec import structs

from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.host.files import account_names
from kubexpu.host.setup import steps
from kubexpu.host.setup.ascend import match_firmware
from kubexpu.host.setup.drain import drain, uncordon
from kubexpu.host.setup.journal import Journal, write_journal
from kubexpu.host.setup.machine import STATE_DIR, Machine
from kubexpu.host.setup.packages import Packages
from kubexpu.host.setup.puts import ChangedMeanwhile, make_put
from kubexpu.host.setup.runtime.restarting import reconfigure
from kubexpu.host.setup.steps import Action, Step
from kubexpu.native import native_path
from kubexpu.vendors.handover import driver_released
from kubexpu.vendors.nvidia.installation import installed_version


class Applier:
    def __init__(
        self,
        machine: Machine,
        journal: Journal,
        report: Callable[[str], None],
        restart_seconds: float,
    ) -> None:
        self._machine = machine
        self._journal = journal
        self._report = report
        self._restart_seconds = restart_seconds
        self._undoing = False
        self.remarks: list[str] = []

    def finish_plan(self) -> bool:
        """Works through the journal's steps. False if a reboot must come before the rest."""
        journal, self._undoing = self._journal, self._journal.undoing
        self._save()
        with ExitStack() as held:
            released = False
            while journal.todo:
                step = journal.todo[0]
                if step.stage == "reboot" and not self._has_rebooted():
                    return False
                if step.stage == "driver" and not released:
                    self._report("Have the agent let go of the driver")
                    held.enter_context(driver_released(self._machine.files.locate(STATE_DIR)))
                    released = True
                self.take(step)
                del journal.todo[0]
                if step.stage == "reboot" or not journal.todo:
                    journal.boot = None
                elif step.stage == "driver":
                    journal.boot = self._machine.boot
                self._save()
        return True

    def take(self, step: Step) -> None:
        self._report(step.title)
        # A driver's installer cannot take back what it has not installed.
        if step.stage != "driver":
            self._add_own_undo(step)
        for action in step.actions:
            try:
                self._perform(action, lambda undo: self._remember(step, undo))
            except ChangedMeanwhile as error:
                if not self._undoing:
                    raise
                self.remarks.append(str(error))
        self._add_own_undo(step)

    def _add_own_undo(self, step: Step) -> None:
        for undo in reversed(step.undo or ()):
            self._add_undo(step, undo)

    def _has_rebooted(self) -> bool:
        if self._journal.boot is None:
            self._journal.boot = self._machine.boot
            self._save()
        return self._journal.boot != self._machine.boot

    def _perform(self, action: Action, remember: Callable[[Action], None]) -> None:
        machine = self._machine
        match action:
            case steps.Put():
                remember(action.reverse())
                make_put(machine.files, action)
            case steps.InstallWrapper():
                self._install_wrapper(action)
            case steps.Reconfigure():
                self._reconfigure(action, remember)
            case steps.Run():
                self._run(action, remember)
            case steps.Install():
                self._install(action, remember)
            case steps.Remove():
                self._remove(action)
            case steps.MatchFirmware():
                self.remarks += filter(None, [match_firmware(machine, action)])
            case steps.MatchFabricManager():
                self._match_fabric_manager()
            case steps.Drain(node, kubeconfig, force, seconds):
                file = machine.files.locate(kubeconfig)
                asyncio.run(drain(file, node, force=force, seconds=seconds, report=self._report))
            case steps.Uncordon(node, kubeconfig):
                asyncio.run(uncordon(machine.files.locate(kubeconfig), node))
            case steps.Remark(text):
                self.remarks.append(text)

    def _run(self, action: steps.Run, remember: Callable[[Action], None]) -> None:
        try:
            self._machine.run(action.command, action.answers)
        except KubexpuError:
            # An earlier attempt may have done its work, and userdel takes a user's own group along.
            if not self._is_moot(action):
                raise
        if action.undo:
            remember(steps.Run(action.undo))

    def _is_moot(self, action: steps.Run) -> bool:
        program, name = action.command[0], action.command[-1]
        if program not in ("groupadd", "useradd", "groupdel", "userdel"):
            return False
        path = "/etc/group" if "group" in program else "/etc/passwd"
        return (name in account_names(self._machine.files, path)) == program.endswith("add")

    def _install(self, action: steps.Install, remember: Callable[[Action], None]) -> None:
        packages = Packages(self._machine)
        before = packages.installed()
        try:
            self._machine.run(action.command)
        finally:
            if added := packages.installed() - before:
                remember(steps.Remove(action.manager, tuple(sorted(added))))

    def _remove(self, action: steps.Remove) -> None:
        packages = Packages(self._machine)
        if not (names := tuple(sorted(packages.installed() & {*action.packages}))):
            return
        if others := packages.dependents(names):
            self.remarks.append(
                f"{' '.join(names)} stay, for {' '.join(others)} would go with them"
            )
        else:
            self._machine.run(structs.replace(action, packages=names).command)

    def _reconfigure(self, action: steps.Reconfigure, remember: Callable[[Action], None]) -> None:
        """The way back is noted first, for a process that is killed in the restart."""
        before = list(self._journal.undo)
        if action.puts:
            remember(structs.replace(action, puts=tuple(put.reverse() for put in action.puts)))
        try:
            reconfigure(self._machine, action, self._restart_seconds)
        except BaseException:
            self._journal.undo = before
            self._save()
            raise

    def _install_wrapper(self, action: steps.InstallWrapper) -> None:
        file = self._machine.files.locate(action.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, native_path("kubexpu-runtime").read_bytes(), mode=0o755)
        for name in action.links:
            link = file.with_name(name.rpartition("/")[2])
            link.unlink(missing_ok=True)
            link.symlink_to(file.name)

    def _match_fabric_manager(self) -> None:
        driver = installed_version(self._machine.files) or "unknown"
        _, answer = self._machine.ask("nv-fabricmanager", "--version")
        if driver not in answer.split():
            raise KubexpuError(
                f"CUDA will not start: the driver is {driver}, and Fabric Manager says {answer!r}"
            )

    def _remember(self, step: Step, undo: Action) -> None:
        if step.undo is None:
            self._add_undo(step, undo)

    def _add_undo(self, step: Step, undo: Action) -> None:
        if self._undoing:
            return
        # Checks are dropped with a plan that is given up, and an undo must not be.
        stage = "prepare" if step.stage == "check" else step.stage
        entries, title = self._journal.undo, f"Undo: {step.title}"
        earlier = entries.pop(0).actions if entries and entries[0].title == title else ()
        entries.insert(0, Step(stage, title, tuple(dict.fromkeys((undo, *earlier)))))
        self._save()

    def _save(self) -> None:
        write_journal(self._machine, self._journal)
