"""The distribution's package manager."""

import re
from functools import cached_property

from kubexpu.errors import KubexpuError
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.steps import Action, Install, Manager, Run

_MANAGERS: tuple[Manager, ...] = ("apt-get", "dnf", "yum")


class Packages:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        release = machine.files.settings("/etc/os-release")
        self.system = release.get("PRETTY_NAME", "this system")
        self.is_ubuntu = "ubuntu" in f"{release.get('ID')} {release.get('ID_LIKE')}"

    @cached_property
    def manager(self) -> Manager:
        if found := next((name for name in _MANAGERS if self._machine.program(name)), None):
            return found
        raise KubexpuError(f"{self.system} has none of {', '.join(_MANAGERS)} to install packages")

    def installed(self) -> set[str]:
        if self.manager == "apt-get":
            query = ("dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\\n")
        else:
            query = ("rpm", "-qa", "--qf", "installed %{NAME}\\n")
        answered, listing = self._machine.ask(*query)
        if not answered:
            raise KubexpuError(f"cannot list the installed packages: {listing}")
        return set(re.findall(r"^installed (\S+)$", listing, re.MULTILINE))

    def candidate(self, name: str) -> str | None:
        """The upstream version that would be installed."""
        if self.manager == "apt-get":
            _, text = self._machine.ask("apt-cache", "policy", name)
            pattern = rf"^{re.escape(name)}:\n.*\n +Candidate: (?:\d+:)?(\d[^\s-]*)"
        else:
            newest = ("--latest-limit=1", "--qf", "version %{version}\n")
            _, text = self._machine.ask(self.manager, "-q", "repoquery", *newest, name)
            pattern = r"^version (\S+)"
        found = re.search(pattern, text, re.MULTILINE)
        return found[1] if found else None

    def names(self, prefix: str) -> list[str]:
        return self._machine.ask("apt-cache", "pkgnames", prefix)[1].split()

    def install(self, *names: str, may_replace: bool = False) -> list[Action]:
        return [Install(self.manager, names, may_replace)] if names else []

    def dependents(self, names: tuple[str, ...]) -> list[str]:
        """The other packages that would go with these."""
        if self.manager == "apt-get":
            _, text = self._machine.ask("apt-get", "--simulate", "purge", *names)
            going = re.findall(r"^(?:Purg|Remv) ([^\s:]+)", text, re.MULTILINE)
        else:
            _, text = self._machine.ask("rpm", "--erase", "--test", *names)
            going = re.findall(r"is needed by \(installed\) (\S+)", text)
        return sorted({*going} - {*names})

    def refresh(self) -> list[Action]:
        """Stale lists name files that the mirror has dropped."""
        return [Run(("apt-get", "update"))] if self.manager == "apt-get" else []

    def build_tools(self) -> list[str]:
        """What is missing for building a module for the running kernel."""
        kernel = self._machine.kernel
        missing = [name for name in ("gcc", "make") if not self._machine.program(name)]
        if not self._machine.files.exists(f"/lib/modules/{kernel}/build/Makefile"):
            stem = "linux-headers" if self.manager == "apt-get" else "kernel-devel"
            missing.append(f"{stem}-{kernel}")
        return missing
