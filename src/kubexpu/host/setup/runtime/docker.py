"""The settings that Docker needs."""

from kubexpu.host.engines.docker import CGROUP_OPTION, FIRST_WITH_CDI, is_cgroup_option, read_docker
from kubexpu.host.engines.documents import parse_json, read_text, strings_at
from kubexpu.host.engines.model import RUNC_SHIM, ConfigError, Engine
from kubexpu.host.engines.processes import flag_values
from kubexpu.host.setup.runtime.editing import Settings, edit_json
from kubexpu.host.setup.runtime.wrapping import CLASSES, WRAPPER, Wrapping, check_default, to_wrap
from kubexpu.vendors.hostfiles import HostFiles

_OWN_HANDLER = "kubexpu"
"""Docker lets nobody redefine `runc`."""
_FLAGS = {
    "runtimes": "--add-runtime",
    "default-runtime": "--default-runtime",
    "exec-opts": "--exec-opt",
}


def edit_docker(
    host: HostFiles, engine: Engine, wrapping: Wrapping, systemd: bool | None, notes: list[str]
) -> dict[str, str]:
    path, text = engine.config, read_text(host, engine.config) or ""
    check_default(path, configuration := read_docker(host, engine))
    settings: Settings = {}
    for handler in to_wrap(configuration):
        if handler.name != "runc":
            settings["runtimes", handler.name, "path"] = wrapping.in_front_of(handler.binary)
    default = configuration.default
    if default in ("runc", RUNC_SHIM):
        settings["default-runtime",] = default = _OWN_HANDLER
    for name in (default, *CLASSES):
        if name not in configuration.handlers and not name.startswith("io.containerd."):
            settings["runtimes", name, "path"] = WRAPPER
    if engine.version and engine.version >= FIRST_WITH_CDI and not configuration.cdi:
        settings["features", "cdi"] = True
    if systemd is not None and systemd != bool(configuration.handlers["runc"].systemd_cgroup):
        options = strings_at(path, parse_json(path, text), "exec-opts")
        option = CGROUP_OPTION + ("systemd" if systemd else "cgroupfs")
        settings["exec-opts",] = [*(each for each in options if not is_cgroup_option(each)), option]

    for key, *_ in settings:
        if key in _FLAGS and flag_values(engine.arguments, _FLAGS[key]):
            raise ConfigError(
                path,
                f'dockerd runs with {_FLAGS[key]}, and would not start with "{key}" here too; '
                f"move that flag from the service {engine.unit} into this file",
            )
    return {path: edit_json(path, text, settings)}
