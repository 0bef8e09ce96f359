"""The settings that CRI-O needs, each in the file where it takes effect."""

from collections import defaultdict

from kubexpu.host.engines.crio import RUNTIME_KEYS, drop_in_directory, read_crio, runtime_sections
from kubexpu.host.engines.documents import read_text
from kubexpu.host.engines.model import OCI, Engine
from kubexpu.host.setup.runtime.editing import Keys, Settings, edit_toml
from kubexpu.host.setup.runtime.wrapping import CLASSES, Wrapping, to_wrap, vendor_of
from kubexpu.vendors.hostfiles import HostFiles


def edit_crio(
    host: HostFiles, engine: Engine, wrapping: Wrapping, systemd: bool | None, notes: list[str]
) -> dict[str, str]:
    configuration, sections = read_crio(host, engine), runtime_sections(host, engine)
    # An engine that was found, and not named by its file, has a unit.
    home = f"{drop_in_directory(engine)}/99-kubexpu.conf" if engine.unit else engine.config
    changes: dict[str, Settings] = defaultdict(dict)

    def put(path: str, keys: Keys, value: object) -> None:
        changes[path][*RUNTIME_KEYS, *keys] = value

    def last_with(key: str) -> str:
        return next((path for path in reversed(sections) if key in sections[path]), home)

    default = configuration.default_handler
    model = sections[default.file]["runtimes"][default.name] if default and default.file else {}

    def add(name: str, binary: str | None) -> None:
        put(home, ("runtimes", name, "runtime_path"), wrapping.in_front_of(binary))
        put(home, ("runtimes", name, "runtime_type"), OCI)
        put(home, ("runtimes", name, "runtime_root"), f"/run/{name}")
        if "monitor_path" in model:
            put(home, ("runtimes", name, "monitor_path"), model["monitor_path"])

    # Without a path, CRI-O looks for a program of the handler's name.
    for handler in to_wrap(configuration):
        if handler.file:
            binary = wrapping.in_front_of(handler.binary or handler.name)
            put(handler.file, ("runtimes", handler.name, "runtime_path"), binary)
        elif handler is default:
            add(handler.name, handler.name)
            put(last_with("default_runtime"), ("default_runtime",), handler.name)
    # CRI-O's packages bring their own runc and crun, which are on no PATH.
    usual = (each for each in (default, *configuration.handlers.values()) if each)
    binaries = (each.binary or each.name for each in usual if each.is_like_runc)
    plain = next((each for each in binaries if not vendor_of(each)), None)
    for name in CLASSES:
        if name not in configuration.handlers:
            add(name, plain)

    if systemd is not None and default and systemd != default.systemd_cgroup:
        put(last_with("cgroup_manager"), ("cgroup_manager",), "systemd" if systemd else "cgroupfs")
        if not systemd:  # It refuses cgroupfs with a monitor in a systemd slice.
            put(last_with("conmon_cgroup"), ("conmon_cgroup",), "pod")
    return {
        path: edit_toml(path, read_text(host, path) or "", settings)
        for path, settings in changes.items()
    }
