"""What CRI-O makes of its file and its drop-ins."""

import posixpath
from dataclasses import replace

from kubexpu.host.engines.documents import Table, parse_toml, read_text, table_at, value_at
from kubexpu.host.engines.model import OCI, Configuration, Engine, Handler
from kubexpu.host.engines.processes import flag_value
from kubexpu.vendors.hostfiles import HostFiles

RUNTIME_KEYS = ("crio", "runtime")
_FIRST_WITH_CRUN = (1, 31)


def drop_in_directory(engine: Engine) -> str:
    usual = posixpath.join(posixpath.dirname(engine.config), "crio.conf.d")
    given = flag_value(engine.arguments, "--config-dir", "-d")
    return usual if given is None else given


def runtime_sections(host: HostFiles, engine: Engine) -> dict[str, Table]:
    """By file, in the order of reading. Every drop-in counts, whatever its name ends in."""
    sections = {}
    for path in (engine.config, *_walk(host, drop_in_directory(engine))):
        if (text := read_text(host, path)) is not None:
            sections[path] = table_at(path, parse_toml(path, text), *RUNTIME_KEYS)
    return sections


def read_crio(host: HostFiles, engine: Engine) -> Configuration:
    sections = runtime_sections(host, engine)
    built_in = "crun" if engine.version and engine.version >= _FIRST_WITH_CRUN else "runc"
    default, manager = built_in, "systemd"
    handlers = {built_in: Handler(name=built_in)}
    for path, section in sections.items():
        default = value_at(path, section, str, "default_runtime") or default
        manager = value_at(path, section, str, "cgroup_manager") or manager
        # A later table for a handler replaces the earlier one whole.
        for name in table_at(path, section, "runtimes"):
            binary = value_at(path, section, str, "runtimes", name, "runtime_path")
            shim = value_at(path, section, str, "runtimes", name, "runtime_type")
            handlers[name] = Handler(name=name, binary=binary or None, shim=shim or OCI, file=path)
    systemd = (flag_value(engine.arguments, "--cgroup-manager") or manager) == "systemd"
    return Configuration(
        files=tuple(sections),
        default=flag_value(engine.arguments, "--default-runtime") or default,
        handlers={name: replace(each, systemd_cgroup=systemd) for name, each in handlers.items()},
        cdi=True,
    )


def _walk(host: HostFiles, directory: str) -> list[str]:
    paths = []
    for path in host.glob(directory, "*"):
        if not host.locate(path).is_dir():
            paths.append(path)
        elif not (host.locate(directory) / posixpath.basename(path)).is_symlink():
            paths += _walk(host, path)
    return paths
