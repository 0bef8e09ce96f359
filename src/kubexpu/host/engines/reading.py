"""One way to read any engine."""

from kubexpu.host.engines.containerd import Containerd
from kubexpu.host.engines.crio import read_crio
from kubexpu.host.engines.docker import read_docker
from kubexpu.host.engines.model import Configuration, Engine, Kind
from kubexpu.vendors.hostfiles import HostFiles


def read_configuration(host: HostFiles, engine: Engine) -> Configuration:
    """What the engine would use if it started now. Raises ConfigError."""
    match engine.kind:
        case Kind.CONTAINERD:
            return Containerd(host, engine).configuration()
        case Kind.DOCKER:
            return read_docker(host, engine)
        case Kind.CRIO:
            return read_crio(host, engine)
