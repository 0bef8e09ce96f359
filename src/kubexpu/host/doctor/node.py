"""The host under examination. Each fact is read once, when a layer first needs it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from kubexpu.host.doctor.answers import Answer, ask_driver
from kubexpu.host.doctor.cards import Card, read_cards
from kubexpu.host.doctor.containers import Contained, contained
from kubexpu.host.doctor.programs import Outcome, run_briefly
from kubexpu.host.engines.finding import find_engines, kubelets_engine
from kubexpu.host.engines.kubelet import PLUGINS, Kubelet, find_kubelet
from kubexpu.host.engines.model import Configuration, Engine, Kind, Version, parse_version
from kubexpu.host.engines.processes import Process, running
from kubexpu.host.engines.reading import read_configuration
from kubexpu.host.files import is_listening
from kubexpu.host.kernel import Kernel
from kubexpu.model.chips import Vendor
from kubexpu.vendors.ascend.installation import Installation
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.nvidia import installation as nvidia
from kubexpu.vendors.patience import in_background

PATIENCE_SECONDS = 25
"""Enough for the driver's own wait for one hung chip."""
TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"


class Node:
    def __init__(
        self,
        host: HostFiles,
        *,
        patience: float = PATIENCE_SECONDS,
        environment: Mapping[str, str] = {},
    ) -> None:
        self.host = host
        self.patience = patience
        """The seconds that a driver gets to answer. A tool gets a fifth."""
        self.environment = environment

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel(self.host)

    @cached_property
    def bus(self) -> list[Card]:
        return read_cards(self.host)

    def cards(self, vendor: Vendor) -> list[Card]:
        return [each for each in self.bus if each.vendor is vendor]

    @cached_property
    def nvidia_files(self) -> HostFiles:
        contained = HostFiles(self.host.locate(nvidia.OPERATOR_ROOT))
        return contained if find_nvml(contained) and not find_nvml(self.host) else self.host

    @cached_property
    def ascend(self) -> Installation:
        return Installation(self.host)

    @cached_property
    def libraries(self) -> dict[Vendor, str]:
        """The management library of each vendor whose driver is installed."""
        paths = {
            Vendor.NVIDIA: find_nvml(self.nvidia_files),
            Vendor.ASCEND: self.host.find("libdcmi.so", self.ascend.search_path()),
        }
        return {vendor: path for vendor, path in paths.items() if path}

    @cached_property
    def answers(self) -> dict[Vendor, Answer]:
        files = {Vendor.NVIDIA: self.nvidia_files, Vendor.ASCEND: self.host}
        asked = {
            vendor: in_background(
                partial(ask_driver, files[vendor].locate("/"), vendor, self.patience)
            )
            for vendor in self.libraries
        }
        return {
            vendor: asked[vendor].result() if vendor in asked else Answer() for vendor in Vendor
        }

    @cached_property
    def vendors(self) -> list[Vendor]:
        """Those with chips here. On a board whose processor is the chip, the bus shows none."""
        return [each for each in Vendor if self.cards(each) or self.answers[each].chips]

    @cached_property
    def processes(self) -> list[Process]:
        return running(self.host)

    @cached_property
    def contained(self) -> list[Contained]:
        return list(contained(self.host))

    def named(self, name: str) -> list[Process]:
        """In a container or not."""
        everything = (*self.processes, *(each.process for each in self.contained))
        return [process for process in everything if process.name == name]

    @cached_property
    def kubelet(self) -> Kubelet | None:
        return find_kubelet(self.host)

    @cached_property
    def engines(self) -> list[Engine]:
        return find_engines(self.host)

    @cached_property
    def engine(self) -> Engine | None:
        """Kubelet's; or without one, that which people would use."""
        engine = kubelets_engine(self.engines, self.kubelet)
        if engine is None and self.kubelet is None:
            usable = (each for each in self.engines if each.running or not self.processes)
            engine = min(usable, key=lambda each: each.kind is not Kind.DOCKER, default=None)
        return engine and replace(engine, version=self.version_of(engine.program))

    @cached_property
    def configuration(self) -> Configuration | None:
        return read_configuration(self.host, self.engine) if self.engine else None

    @property
    def in_cluster(self) -> bool:
        return self.kubelet is not None or bool(self.engine and self.engine.distribution)

    @cached_property
    def plugins(self) -> list[str]:
        """The names of the device plugins' sockets at which something listens."""
        sockets = self.host.glob(PLUGINS, "*.sock")
        return [Path(each).name for each in sockets if is_listening(self.host, each)]

    def version_of(self, program: str | None) -> Version | None:
        return parse_version(self.run(program, "--version").output) if program else None

    def run(self, program: str, *arguments: str) -> Outcome:
        directories = (str(self.host.locate(each)) for each in self.ascend.library_dirs())
        environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": ":".join(directories)}
        return run_briefly([self.host.locate(program), *arguments], self.patience / 5, environment)


def find_nvml(host: HostFiles) -> str | None:
    return host.find(nvidia.NVML, nvidia.search_path(host))
