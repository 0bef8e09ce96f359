"""A plan is data, so that it can be shown, kept across a reboot, and reversed."""

import difflib
import shlex
from typing import Literal

from msgspec import Struct, structs

from kubexpu.host.engines.model import Kind
from kubexpu.host.scrubbing import hide_secrets

Manager = Literal["apt-get", "dnf", "yum"]


class _Action(Struct, frozen=True, tag=True, tag_field="action", omit_defaults=True):
    def lines(self) -> list[str]:
        """How it is shown in a plan, where the step's title does not say it all."""
        return []


class Put(_Action, frozen=True):
    """Changes a file from `old` to `new`. None is no file."""

    path: str
    old: str | None
    new: str | None
    mode: int = 0o644
    """Of a new file. One that exists keeps its mode and owner."""
    backup: str | None = None

    def reverse(self) -> "Put":
        return structs.replace(self, old=self.new, new=self.old, backup=None)

    def lines(self) -> list[str]:
        if self.new is None:
            return [f"remove {self.path}"]
        old, new = (self.old or "").splitlines(), self.new.splitlines()
        # These files hold the passwords of registries and proxies, and plans end up in logs.
        changes = list(map(hide_secrets, difflib.unified_diff(old, new, n=0, lineterm="")))[2:]
        kept = f", keeping the old one as {self.backup}" if self.backup else ""
        heading = f"{'write' if self.old is None else 'edit'} {self.path}{kept}"
        return [heading, *(f"  {line}" for line in changes if line[0] != "@" and line[1:])]


class InstallWrapper(_Action, frozen=True):
    path: str
    links: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        return [f"install {self.path}", *(f"link {each} to it" for each in self.links)]


class Reconfigure(_Action, frozen=True):
    """Changes an engine's files, all or none. Without a `unit`, nothing is restarted."""

    kind: Kind
    puts: tuple[Put, ...]
    unit: str | None = None
    socket: str = ""

    def lines(self) -> list[str]:
        restart = [f"$ systemctl restart {self.unit}"] if self.unit else []
        return [*(line for put in self.puts for line in put.lines()), *restart]


class Run(_Action, frozen=True):
    command: tuple[str, ...]
    undo: tuple[str, ...] = ()
    answers: str = ""

    def lines(self) -> list[str]:
        return [f"$ {shlex.join(self.command)}"]


class Install(_Action, frozen=True):
    """Undoing it removes the packages that it added, dependencies included."""

    manager: Manager
    packages: tuple[str, ...]
    may_replace: bool = False
    """Whether packages that conflict with these may go."""

    @property
    def command(self) -> tuple[str, ...]:
        flags = []
        if self.manager == "apt-get":
            flags = ["--no-install-recommends", *([] if self.may_replace else ["--no-remove"])]
        return self.manager, "install", "-y", *flags, *self.packages

    def lines(self) -> list[str]:
        return [f"$ {shlex.join(self.command)}"]


class Remove(_Action, frozen=True):
    """Unless that would take other packages along."""

    manager: Manager
    packages: tuple[str, ...]

    @property
    def command(self) -> tuple[str, ...]:
        verb = "purge" if self.manager == "apt-get" else "remove"
        return self.manager, verb, "-y", *self.packages

    def lines(self) -> list[str]:
        return [f"$ {shlex.join(self.command)}"]


class MatchFirmware(_Action, frozen=True):
    """Asks a driver's installer, or else the installed driver, whether it takes this firmware."""

    firmware: str
    installer: str | None = None


class MatchFabricManager(_Action, frozen=True):
    pass


class Drain(_Action, frozen=True):
    node: str
    kubeconfig: str
    force: bool = False
    seconds: int = 600


class Uncordon(_Action, frozen=True):
    node: str
    kubeconfig: str


class Reboot(_Action, frozen=True):
    pass


class Remark(_Action, frozen=True):
    """Stands in an undo for what cannot be taken back."""

    text: str

    def lines(self) -> list[str]:
        return [self.text]


Action = (
    Put
    | InstallWrapper
    | Reconfigure
    | Run
    | Install
    | Remove
    | MatchFirmware
    | MatchFabricManager
    | Drain
    | Uncordon
    | Reboot
    | Remark
)

Stage = Literal["prepare", "drain", "runtime", "driver", "reboot", "check", "uncordon"]
"""In the order in which they come. During `driver` the agent keeps off the driver."""


class Step(Struct, frozen=True, omit_defaults=True):
    stage: Stage
    title: str
    actions: tuple[Action, ...]
    undo: tuple[Action, ...] | None = None
    """In place of the reverse of its actions."""

    def lines(self) -> list[str]:
        return [line for action in self.actions for line in action.lines()]


class Plan(Struct):
    steps: list[Step] = []
    notes: list[str] = []
    replaces_driver: bool = False
    by_hand: str | None = None
    """What the operator must still do, once the steps have made it possible."""

    def add(
        self, stage: Stage, title: str, *actions: Action, undo: tuple[Action, ...] | None = None
    ) -> None:
        """A step with nothing to do is left out."""
        if actions:
            self.steps.append(Step(stage, title, actions, undo))

    def has(self, stage: Stage) -> bool:
        return any(step.stage == stage for step in self.steps)
