"""Asks a running containerd which runtimes it has, which its files cannot tell."""

from typing import NamedTuple

import grpc
import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from kubexpu.host.files import socket_address
from kubexpu.vendors.hostfiles import HostFiles

_VERBOSE = b"\x08\x01"
"""A StatusRequest."""
_INFO = 2
"""The field of a StatusResponse that maps names to JSON."""


class Live(NamedTuple):
    serves_cri: bool
    default: str = ""
    handlers: frozenset[str] = frozenset()
    cdi: bool = False


class _Runtimes(msgspec.Struct, rename="camel"):
    default_runtime_name: str
    runtimes: dict[str, msgspec.Raw]


class _Config(msgspec.Struct):
    containerd: _Runtimes
    cdi: bool = msgspec.field(name="enableCDI", default=False)


def ask_containerd(host: HostFiles, socket: str, seconds: float) -> Live | None:
    """None if it does not say."""
    try:
        with socket_address(host, socket) as at, grpc.insecure_channel(f"unix:{at}") as channel:
            for version in ("v1", "v1alpha2"):
                status: grpc.UnaryUnaryMultiCallable[bytes, bytes]
                status = channel.unary_unary(f"/runtime.{version}.RuntimeService/Status")
                try:
                    return _read(status(_VERBOSE, timeout=seconds))
                except grpc.RpcError as error:
                    if error.code() is not grpc.StatusCode.UNIMPLEMENTED:
                        return None
    except (OSError, KeyError, ValueError):
        return None
    return Live(serves_cri=False)


def _read(response: bytes) -> Live:
    entries = (_fields(entry, 1, 2) for entry in _fields(response, _INFO))
    info = {entry[0]: entry[-1] for entry in entries}
    config = msgspec.json.decode(info[b"config"], type=_Config)
    default, handlers = config.containerd.default_runtime_name, config.containerd.runtimes
    return Live(serves_cri=True, default=default, handlers=frozenset(handlers), cdi=config.cdi)


def _fields(message: bytes, *numbers: int) -> list[bytes]:
    fields = UnknownFieldSet(Empty.FromString(message))
    every = (fields[position] for position in range(len(fields)))
    return [field.data for field in every if field.field_number in numbers]
