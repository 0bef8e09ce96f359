"""The wrapper itself, and the files that it reads."""

import shlex
import sys

from kubexpu.host.engines.model import Engine, Kind
from kubexpu.host.pci import cards_on_bus
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.puts import puts_for
from kubexpu.host.setup.runtime.wrapping import SETTINGS_DIR, WRAPPER, Wrapping
from kubexpu.host.setup.steps import Action, InstallWrapper, Plan
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path

PLAIN_CARDS = f"{SETTINGS_DIR}/plain-cards"
GPUS_HOOK = "/usr/local/bin/nvidia-container-runtime-hook"

_REAL_HOOK = "/usr/bin/nvidia-container-runtime-hook"
_HOOK_SCRIPT = f"""#!/bin/sh
# Docker refuses --gpus without a program of this name. kubexpu-runtime does the work in its place.
[ -x {_REAL_HOOK} ] && exec {_REAL_HOOK} "$@"
echo "kubexpu: --gpus needs Docker's default runtime; leave out --runtime" >&2
exit 1
"""


def add_wrapper(plan: Plan, machine: Machine, wrapping: Wrapping) -> None:
    host, actions = machine.files, list[Action]()
    installed = host.locate(WRAPPER)
    links = tuple(sorted(link for link in wrapping.links if not host.exists(link)))
    own = native_path("kubexpu-runtime").read_bytes()
    if links or not installed.is_file() or installed.read_bytes() != own:
        actions.append(InstallWrapper(WRAPPER, links))
    actions += puts_for(host, wrapping.next_files)
    # They are never undone: a container is stopped through the program that started it.
    plan.add("runtime", "Install kubexpu-runtime", *actions, undo=())


def add_plain_containers(plan: Plan, machine: Machine, engines: list[Engine]) -> bool:
    """Says whether that brings a hook for Docker's --gpus."""
    host = machine.files
    if not host.exists(sys.executable):
        plan.notes.append("kubexpu is not installed on the host, so only pods will get cards")
        return False
    command = shlex.join((sys.executable, "-I", "-m", "kubexpu.agent.plain"))
    scripts = {PLAIN_CARDS: f'#!/bin/sh\nexec {command} "$@"\n'}
    has_gpus = any(card.vendor is Vendor.NVIDIA for card in cards_on_bus(host))
    has_docker = any(engine.kind is Kind.DOCKER for engine in engines)
    if has_gpus and has_docker and not machine.program("nvidia-container-runtime-hook"):
        scripts[GPUS_HOOK] = _HOOK_SCRIPT
    plan.add("runtime", "Give cards to containers outside pods", *puts_for(host, scripts, 0o755))
    return GPUS_HOOK in scripts
