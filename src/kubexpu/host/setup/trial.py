"""Tells a fault of the driver, of the runtime and of Kubernetes apart, with a plain container."""

import secrets
import shlex
from collections.abc import Iterator

from msgspec import Struct

from kubexpu.errors import KubexpuError
from kubexpu.host.engines.model import Engine, Kind
from kubexpu.host.engines.reading import read_configuration
from kubexpu.host.pci import cards_on_bus
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.planning import NO_CARDS, NO_ENGINE
from kubexpu.host.setup.runtime.planning import engines_to_set_up
from kubexpu.model.chips import Vendor

_TOOLS = {Vendor.NVIDIA: ("nvidia-smi", "-L"), Vendor.ASCEND: ("npu-smi", "info")}
_ADVICE = {
    "driver": "The host itself does not reach its cards: run `kubexpu doctor`.",
    "engine": "The engine cannot run this image even without cards. Is the image on this node?",
    "runtime": "Containers run, but get no cards: run `kubexpu setup runtime`.",
    None: "Cards work in a plain container. If a pod gets none, the fault lies in Kubernetes.",
}


class Attempt(Struct, frozen=True):
    layer: str
    command: str
    passed: bool
    output: str


class Trial(Struct, frozen=True):
    attempts: list[Attempt]
    fault: str | None
    advice: str


def try_container(machine: Machine, image: str) -> Trial:
    attempts = []
    for layer, command in _commands(machine, image):
        attempts.append(Attempt(layer, shlex.join(command), *machine.ask(*command, seconds=300)))
        if not attempts[-1].passed:
            return Trial(attempts, layer, _ADVICE[layer])
    return Trial(attempts, None, _ADVICE[None])


def _commands(machine: Machine, image: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    vendors = dict.fromkeys(card.vendor for card in cards_on_bus(machine.files))
    if not vendors:
        raise KubexpuError(NO_CARDS)
    for vendor in vendors:
        yield "driver", _TOOLS[vendor]
    if not (engines := engines_to_set_up(machine)):
        raise KubexpuError(NO_ENGINE)
    engine = min(engines, key=lambda each: not each.running)
    yield "engine", (*_client(machine, engine, image, "NVIDIA_VISIBLE_DEVICES=void"), "true")
    for vendor in vendors:
        # Ascend's own runtime knows no `all`, and chips that pods hold may refuse a second user.
        chips = "all" if vendor is Vendor.NVIDIA else _first_ascend_chip(machine)
        variable = f"{vendor.upper()}_VISIBLE_DEVICES={chips}"
        yield "runtime", (*_client(machine, engine, image, variable), *_TOOLS[vendor])


def _first_ascend_chip(machine: Machine) -> str:
    numbers = (path.removeprefix("/dev/davinci") for path in machine.files.glob("/dev", "davinci*"))
    return min(filter(str.isdecimal, numbers), key=int, default="0")


def _client(machine: Machine, engine: Engine, image: str, variable: str) -> tuple[str, ...]:
    """Through the runtime that pods get by default."""
    run = ("run", "--rm", "--env", variable)
    if engine.kind is Kind.DOCKER:
        host = f"--host=unix://{engine.socket}"
        return _program(machine, engine, "docker"), host, *run, "--net=none", "--entrypoint=", image
    configuration = read_configuration(machine.files, engine)
    default = configuration.default_handler
    binary = default.binary if default else None
    if engine.kind is Kind.CRIO:  # It has no client of its own, and shares its images with Podman.
        runtime = (f"--runtime={binary}",) if binary else ()
        return "podman", *runtime, *run, "--net=none", "--entrypoint=", image
    ctr = ("k3s", "ctr") if engine.distribution == "k3s" else (_program(machine, engine, "ctr"),)
    runtime = (f"--runc-binary={binary}",) if binary else ()
    place = (f"--address={engine.socket}", "--namespace=k8s.io")
    return *ctr, *place, *run, *runtime, image, f"kubexpu-check-{secrets.token_hex(4)}"


def _program(machine: Machine, engine: Engine, name: str) -> str:
    """The client that came with the engine, which need not be on the PATH."""
    beside = (engine.program or "").rpartition("/")[0]
    return machine.files.find(name, (beside, beside.replace("/sbin", "/bin"))) or name
