"""The settings that containerd needs, each in the file where it takes effect."""

from collections import defaultdict
from typing import Any

from kubexpu.host.engines.containerd import CRI_PLUGINS, Containerd, Layer
from kubexpu.host.engines.documents import Table, read_text, spelling, table_at
from kubexpu.host.engines.model import (
    LEGACY_SHIM,
    RUNC_SHIM,
    ConfigError,
    Configuration,
    Engine,
    Handler,
)
from kubexpu.host.setup.runtime.editing import Keys, Settings, edit_toml
from kubexpu.host.setup.runtime.wrapping import CLASSES, Wrapping, check_default, to_wrap, vendor_of
from kubexpu.vendors.hostfiles import HostFiles


def edit_containerd(
    host: HostFiles, engine: Engine, wrapping: Wrapping, systemd: bool | None, notes: list[str]
) -> dict[str, str]:
    """The new text of each file. With `systemd` None, the files' own cgroup driver holds."""
    texts: dict[str, str] = {}

    def apply(changes: dict[str, Settings]) -> Containerd:
        for path, settings in changes.items():
            texts[path] = edit_toml(path, texts.get(path) or read_text(host, path) or "", settings)
        return Containerd(host, engine, texts)

    containerd = apply(_repairs(Containerd(host, engine), notes))
    check_default(engine.config, configuration := containerd.configuration())
    notes += configuration.ignored
    apply(_Settings(containerd, wrapping, systemd).by_file())
    return texts


def _repairs(containerd: Containerd, notes: list[str]) -> dict[str, Settings]:
    """What keeps containerd from reading its CRI section at all."""
    changes: dict[str, Settings] = defaultdict(dict)
    for layer in containerd.layers:
        disabled = [each for each in layer.disabled if each not in CRI_PLUGINS.values()]
        if disabled != layer.disabled:
            changes[layer.path]["disabled_plugins",] = disabled
            notes.append(f"{layer.path} turns CRI off, and kubelet cannot work without it")

    main = containerd.layers[0]
    plugins = table_at(main.path, main.document, "plugins")
    short = [each for each in (*plugins, *main.disabled) if "." not in each]
    if main.document.get("version", 1) >= 2:
        return changes
    if "cri" in plugins and containerd.merges:
        raise ConfigError(
            main.path, "containerd 2 does not read plugins.cri; bring the file to version 2 or 3"
        )
    if "cri" not in plugins and set(short) <= {"cri"}:
        changes[main.path]["version",] = 3 if CRI_PLUGINS[3] in plugins else 2
        if plugins:
            notes.append(f"{main.path} gets a version line, without which its plugins are ignored")
    return changes


def _stated_driver(configuration: Configuration) -> bool | None:
    """A vendor's table often lacks the line that runc's has, so silence is no statement."""
    ranked = sorted(
        configuration.handlers.values(),
        key=lambda each: (each.name != configuration.default, each.name != "runc"),
    )
    return next((each.systemd_cgroup for each in ranked if each.systemd_cgroup is not None), None)


class _Settings:
    def __init__(self, containerd: Containerd, wrapping: Wrapping, systemd: bool | None) -> None:
        self._containerd = containerd
        self._configuration = containerd.configuration()
        self._wrapping = wrapping
        self._layers = {layer.path: layer for layer in containerd.layers}
        self._home = containerd.layers[0]
        if not containerd.merges and containerd.in_effect:
            self._home = containerd.in_effect[-1]
        self._systemd = _stated_driver(self._configuration) if systemd is None else systemd
        self._no_pivot = table_at("", containerd.cri, "containerd").get("no_pivot")
        self._changes: dict[str, Settings] = defaultdict(dict)

    def by_file(self) -> dict[str, Settings]:
        configuration = self._configuration
        if self._containerd.knows_cdi and not configuration.cdi:
            self._set(self._last_with("enable_cdi"), ("enable_cdi",), True)
        # With any other shim than the legacy one, these keep CRI from loading.
        if self._no_pivot:
            self._set(self._last_with("containerd"), ("containerd", "no_pivot"), False)
        if self._containerd.cri.get("systemd_cgroup"):
            self._set(self._last_with("systemd_cgroup"), ("systemd_cgroup",), False)

        wrapped = to_wrap(configuration)
        for handler in wrapped:
            self._wrap(handler)
        for name in dict.fromkeys((configuration.default, *CLASSES)):
            if name not in configuration.handlers:
                self._add(name, like=wrapped[0] if wrapped else None)
        for handler in configuration.handlers.values():
            if handler.is_like_runc and handler.shim != LEGACY_SHIM:
                self._match_cgroups(handler)

        # `ctr run --runtime io.containerd.runtime.v1.linux` knows nothing of CRI's runtimes.
        if not self._containerd.merges:
            layer = self._containerd.legacy_layer
            binary = self._wrapping.in_front_of(self._containerd.legacy_binary)
            self._changes[layer.path][*layer.legacy_keys, "runtime"] = binary
        return self._changes

    def _wrap(self, handler: Handler) -> None:
        table = self._table(handler)
        if handler.shim in ("", LEGACY_SHIM) or handler.file is None:
            self._set_in(handler, ("runtime_type",), RUNC_SHIM)
            # Only the legacy shim may have these.
            if root := table.get("runtime_root"):
                self._set_option(handler, "Root", root)
            for key in ("runtime_engine", "runtime_root"):
                if table.get(key):
                    self._set_in(handler, (key,), "")
        if self._no_pivot:
            self._set_option(handler, "NoPivotRoot", True)
        self._set_option(handler, "BinaryName", self._wrapping.in_front_of(handler.binary))
        if handler.shim == LEGACY_SHIM and self._systemd:
            self._set_option(handler, "SystemdCgroup", True)
        else:
            self._match_cgroups(handler)

    def _add(self, name: str, like: Handler | None) -> None:
        handler = Handler(name=name, binary=self._plain_binary())
        model = self._table(like) if like else {}
        # These shape every container, whichever handler starts it.
        for key in ("base_runtime_spec", "snapshotter", "cgroup_writable"):
            if model.get(key):
                self._set_in(handler, (key,), model[key])
        if table_at("", model, "options").get("NoPivotRoot"):
            self._set_option(handler, "NoPivotRoot", True)
        self._wrap(handler)

    def _plain_binary(self) -> str | None:
        """That of ordinary pods. Where it has a path, the PATH may have no runc at all."""
        usual = self._configuration.default_handler, self._configuration.handlers.get("runc")
        binaries = (each.binary for each in usual if each and each.is_like_runc)
        return next((each for each in binaries if not vendor_of(each)), None)

    def _match_cgroups(self, handler: Handler) -> None:
        if self._systemd is not None and self._systemd != bool(handler.systemd_cgroup):
            self._set_option(handler, "SystemdCgroup", self._systemd)

    def _table(self, handler: Handler) -> Table:
        return table_at("", self._containerd.cri, *self._containerd.keys_of(handler.name))

    def _last_with(self, key: str) -> Layer:
        layers = reversed(self._containerd.in_effect)
        return next((layer for layer in layers if key in (layer.cri or {})), self._home)

    def _set_option(self, handler: Handler, key: str, value: object) -> None:
        options = self._table(handler).get("options", {})
        self._set_in(handler, ("options", spelling(options, key)), value)

    def _set_in(self, handler: Handler, keys: Keys, value: object) -> None:
        layer = self._layers[handler.file] if handler.file else self._home
        self._set(layer, (*self._containerd.keys_of(handler.name), *keys), value)

    def _set(self, layer: Layer, keys: Keys, value: Any) -> None:
        self._changes[layer.path][*layer.cri_keys, *keys] = value
