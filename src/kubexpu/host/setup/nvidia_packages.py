"""The names that each distribution gives to NVIDIA's driver, without its desktop parts."""

import re
from dataclasses import dataclass

from kubexpu.errors import KubexpuError
from kubexpu.host.pci import PciCard
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.packages import Packages
from kubexpu.host.setup.steps import Action, Run

_FIRST_MAXWELL, _FIRST_TURING, _FIRST_BLACKWELL = 0x1340, 0x1E00, 0x2900
"""PCI device ids, which rise with the generation."""
_FIRST_BRANCH_OPEN_BY_DEFAULT = 560
_LAST_BRANCHES = {_FIRST_MAXWELL: ("Maxwell", 470), _FIRST_TURING: ("Turing", 580)}
"""For the cards before each of these generations."""
_FIRST_BRANCH_WITH_ONE_FABRIC_NAME = 580


@dataclass(frozen=True)
class Choice:
    packages: tuple[str, ...]
    version: str | None
    """Unknown while the packages are those of a module stream that is not enabled."""
    branch: int | None
    before: tuple[Action, ...] = ()


def branch_of(version: str) -> int:
    return int(version.partition(".")[0])


class Catalogue:
    def __init__(self, machine: Machine, packages: Packages, gpus: list[PciCard]) -> None:
        self._machine = machine
        self._packages = packages
        # An old display card must not hold back cards that its last branch would not know.
        modern = [gpu.device for gpu in gpus if gpu.device >= _FIRST_MAXWELL]
        oldest = min(modern or [gpu.device for gpu in gpus])
        limits = (limit for first, limit in _LAST_BRANCHES.items() if oldest < first)
        self._next_generation, last_branch = next(limits, ("", 0))
        self._last_branch = last_branch or None
        self._needs_open_modules = any(gpu.device >= _FIRST_BLACKWELL for gpu in gpus)

    def driver(self, branch: int | None, installed: str | None) -> Choice:
        """Of that branch, or else of the newest that knows these cards."""
        self._check(branch)
        if self._packages.manager == "dnf":
            return self._for_rhel(branch, installed)
        if self._packages.manager == "yum":
            raise KubexpuError(
                f"{self._packages.system} has no dnf; install NVIDIA's driver by hand, "
                "and then run this again"
            )
        return self._for_ubuntu(branch) if self._packages.is_ubuntu else self._for_debian(branch)

    def fabric_manager(self, branch: int | None, version: str | None) -> str:
        """It must be of the driver's very version."""
        is_old = branch is not None and branch < _FIRST_BRANCH_WITH_ONE_FABRIC_NAME
        if self._packages.manager != "apt-get":
            name = "nvidia-fabric-manager" if is_old else "nvidia-fabricmanager"
            return f"{name}-{version}" if version else name
        names = (f"nvidia-fabricmanager-{branch}", "nvidia-fabricmanager")
        return f"{self._offered(names, 'Fabric Manager')}={version}-*"

    def toolkit(self) -> str:
        """Never `cuda`, which brings a driver of its own."""
        return self._offered(("cuda-toolkit", "nvidia-cuda-toolkit"), "the CUDA toolkit")

    def _check(self, branch: int | None) -> None:
        if branch and self._last_branch and branch > self._last_branch:
            raise KubexpuError(
                f"GPUs older than {self._next_generation} need branch {self._last_branch} or an "
                f"earlier one, and not {branch}"
            )

    def _for_ubuntu(self, branch: int | None) -> Choice:
        names = " ".join(self._packages.names("nvidia-utils-"))
        offered = sorted(set(map(int, re.findall(r"-(\d+)-server\b", names))))
        usable = [n for n in offered if n <= (self._last_branch or n)]
        if not usable or (branch and branch not in usable):
            raise KubexpuError(
                f"apt offers the server branches {', '.join(map(str, usable)) or '(none)'}; for "
                "others, enable the component `restricted` and run `apt-get update`"
            )
        branch = branch or usable[-1]
        modules = "-open" if self._uses_open_modules(branch) else ""
        packages = (f"nvidia-headless-{branch}-server{modules}", f"nvidia-utils-{branch}-server")
        return Choice(packages, self._packages.candidate(packages[1]), branch)

    def _for_debian(self, branch: int | None) -> Choice:
        version = self._packages.candidate("libcuda1")
        if version is None:
            raise KubexpuError(
                "apt offers no NVIDIA driver; enable the components `contrib`, `non-free` and "
                "`non-free-firmware`, and run `apt-get update`"
            )
        if branch and branch != branch_of(version):
            raise KubexpuError(f"apt offers only driver {version}, which is not of branch {branch}")
        self._check(branch_of(version))
        modules = "-open" if self._uses_open_modules(branch_of(version)) else ""
        packages = (f"nvidia{modules}-kernel-dkms", "libcuda1", "nvidia-smi", "nvidia-modprobe")
        return Choice(packages, version, branch_of(version))

    def _for_rhel(self, branch: int | None, installed: str | None) -> Choice:
        branch = branch or self._last_branch
        is_open = self._uses_open_modules(branch)
        packages = ("nvidia-driver-cuda", f"kmod-nvidia-{'open' if is_open else 'latest'}-dkms")
        stays_in_branch = installed is not None and branch == branch_of(installed)
        if (
            not stays_in_branch
            and self._machine.ask("dnf", "-q", "module", "list", "nvidia-driver")[0]
        ):
            stream = "open-dkms" if is_open else "latest-dkms"
            if branch:
                stream = f"{branch}-{'open' if is_open else 'dkms'}"
            verb = ("switch-to", "--allowerasing") if installed else ("enable",)
            undo = () if installed else ("dnf", "module", "reset", "-y", "nvidia-driver")
            enable = Run(("dnf", "module", *verb, "-y", f"nvidia-driver:{stream}"), undo)
            return Choice(packages, None, branch, (enable,))
        # The stream is enabled already, or this is release 10 or later, which has none.
        version = self._packages.candidate(f"{packages[0]}-{branch}.*" if branch else packages[0])
        if version is None:
            raise KubexpuError(
                "dnf offers no such NVIDIA driver; add NVIDIA's CUDA repository, and EPEL for dkms"
            )
        return Choice(tuple(f"{each}-{version}" for each in packages), version, branch_of(version))

    def _uses_open_modules(self, branch: int | None) -> bool:
        by_default = branch is None or branch >= _FIRST_BRANCH_OPEN_BY_DEFAULT
        return self._needs_open_modules or (by_default and not self._last_branch)

    def _offered(self, names: tuple[str, ...], what: str) -> str:
        if found := next(filter(self._packages.candidate, names), None):
            return found
        raise KubexpuError(
            f"{self._packages.manager} offers no {' or '.join(names)}; "
            f"for {what}, add NVIDIA's CUDA repository"
        )
