"""What containerd makes of its file and the files that it imports.

The rules are those that `containerd config dump` shows for 1.6, 1.7 and 2.1.
"""

import posixpath
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from kubexpu.host.engines.documents import (
    Table,
    parse_toml,
    read_text,
    spelling,
    strings_at,
    table_at,
    value_at,
)
from kubexpu.host.engines.model import (
    LEGACY_SHIM,
    RUNC_SHIM,
    ConfigError,
    Configuration,
    Engine,
    Handler,
)
from kubexpu.vendors.hostfiles import HostFiles

CRI_PLUGINS = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
"""The name of the plugin that holds the runtimes, by the version of the file."""
_UNNAMED = "default"

MOST_IMPORTS = 1000
_TOO_MANY_IMPORTS = f"its imports come to over {MOST_IMPORTS} files"


@dataclass(frozen=True)
class Layer:
    """One file."""

    path: str
    document: Table
    version: int
    """The version by which containerd reads its plugins' names."""

    @property
    def cri_keys(self) -> tuple[str, str]:
        return "plugins", CRI_PLUGINS[min(self.version, 3)]

    @property
    def legacy_keys(self) -> tuple[str, str]:
        return "plugins", "linux" if self.version == 1 else LEGACY_SHIM

    @property
    def cri(self) -> Table | None:
        return value_at(self.path, self.document, dict, *self.cri_keys)

    @property
    def runtimes(self) -> Table:
        return table_at(self.path, self.document, *self.cri_keys, "containerd", "runtimes")

    @property
    def disabled(self) -> list[str]:
        return strings_at(self.path, self.document, "disabled_plugins")


class Containerd:
    """`drafts` stand in for the files of those paths."""

    def __init__(self, host: HostFiles, engine: Engine, drafts: Mapping[str, str] = {}) -> None:
        self.version = engine.version
        documents = _load(host, engine, drafts)
        stated = {path: value_at(path, each, int, "version") for path, each in documents.items()}
        newest = max(each or 1 for each in stated.values())
        self.merges = engine.version >= (2,) if engine.version else newest >= 3
        """Before 2.0 a file's section for a plugin replaces that of all earlier files."""
        versions = list(stated.values())
        self.layers = [
            Layer(path, each, self._read_as(stated[path], versions))
            for path, each in documents.items()
        ]
        self._files = tuple(path for path in documents if host.exists(path))
        if newest >= 3 and not self.merges:
            path = next(path for path, each in stated.items() if each == newest)
            raise ConfigError(path, f"version = {newest} needs containerd 2.0 or later")

    def _read_as(self, own: int | None, stated: list[int | None]) -> int:
        if not self.merges:
            return max(next((each for each in reversed(stated) if each), 1), 1)
        # Only version 2 is migrated, and before 2.3 only if the last file has that version too.
        by_file = self.version is not None and self.version >= (2, 3)
        return 2 if own == 2 and (by_file or stated[-1] == 2) else 3

    @property
    def knows_cdi(self) -> bool:
        return self.version is None or self.version >= (1, 7)

    @property
    def in_effect(self) -> list[Layer]:
        """The files whose CRI section counts."""
        layers = [layer for layer in self.layers if layer.cri is not None]
        return layers if self.merges else layers[-1:]

    @property
    def cri(self) -> Table:
        merged: Table = {}
        for layer in self.in_effect:
            merged = _merge(merged, layer.cri or {})
        return merged

    @property
    def legacy_layer(self) -> Layer:
        """The file that configures the legacy shim, or else the first."""
        having = (
            layer
            for layer in reversed(self.layers)
            if value_at(layer.path, layer.document, dict, *layer.legacy_keys) is not None
        )
        return next(having, self.layers[0])

    @property
    def legacy_binary(self) -> str | None:
        layer = self.legacy_layer
        return value_at(layer.path, layer.document, str, *layer.legacy_keys, "runtime") or None

    @property
    def has_unnamed_default(self) -> bool:
        """The table `default_runtime` of old files, which until 2.0 overrides any other."""
        keys = ("containerd", "default_runtime", "runtime_type")
        return not self.merges and bool(value_at(self._last_path, self.cri, str, *keys))

    @property
    def _last_path(self) -> str:
        return (self.in_effect or self.layers)[-1].path

    def keys_of(self, handler: str) -> tuple[str, ...]:
        """Of its table, within the CRI section."""
        if handler == _UNNAMED and self.has_unnamed_default:
            return "containerd", "default_runtime"
        return "containerd", "runtimes", handler

    def configuration(self) -> Configuration:
        cri, path = self.cri, self._last_path
        names = [name for layer in self.in_effect for name in layer.runtimes]
        handlers = {name: self._handler(cri, name) for name in names}
        if "runc" not in handlers and (self.merges or not handlers):
            handlers["runc"] = Handler(name="runc", shim=RUNC_SHIM)
        default = value_at(path, cri, str, "containerd", "default_runtime_name") or "runc"
        if self.has_unnamed_default:
            default, handlers[_UNNAMED] = _UNNAMED, self._handler(cri, _UNNAMED)
        cdi = value_at(path, cri, bool, "enable_cdi")
        disabling = (each for each in self.layers if set(each.disabled) & {*CRI_PLUGINS.values()})
        return Configuration(
            files=self._files,
            default=default,
            handlers=handlers,
            cdi=self.knows_cdi and (self.merges if cdi is None else cdi),
            cri_disabled_in=next((layer.path for layer in disabling), None),
            ignored=tuple(filter(None, map(self._why_ignored, self.layers))),
        )

    def _handler(self, cri: Table, name: str) -> Handler:
        having = (layer.path for layer in reversed(self.in_effect) if name in layer.runtimes)
        path = next(having, self._last_path)
        table = table_at(path, cri, *self.keys_of(name))
        options = table_at(path, table, "options")
        built_in = RUNC_SHIM if self.merges and name == "runc" else ""
        shim = value_at(path, table, str, "runtime_type") or built_in
        if shim == LEGACY_SHIM:
            binary = value_at(path, table, str, "runtime_engine") or self.legacy_binary
            systemd = value_at(path, cri, bool, "systemd_cgroup")
        else:
            binary = value_at(path, options, str, spelling(options, "BinaryName"))
            systemd = None
        if systemd is None:
            systemd = value_at(path, options, bool, spelling(options, "SystemdCgroup"))
        return Handler(
            name=name, binary=binary or None, shim=shim, systemd_cgroup=systemd, file=path
        )

    def _why_ignored(self, layer: Layer) -> str | None:
        if layer.cri is not None and layer not in self.in_effect:
            return (
                f"the CRI section of {layer.path} has no effect: before containerd 2.0, "
                f"that of {self.in_effect[-1].path} replaces it whole"
            )
        for name, section in table_at(layer.path, layer.document, "plugins").items():
            misnamed = name in CRI_PLUGINS.values() and name != layer.cri_keys[1]
            if misnamed and isinstance(section, dict) and "containerd" in section:
                return (
                    f"{layer.path} is read as version {layer.version}, "
                    f'in which the runtimes under plugins."{name}" have no effect'
                )
        return None


def _load(host: HostFiles, engine: Engine, drafts: Mapping[str, str]) -> dict[str, Table]:
    documents: dict[str, Table] = {}
    pending = deque([(engine.config, "")])
    while pending:
        path, importer = pending.popleft()
        if path in documents:
            continue
        text = drafts[path] if path in drafts else read_text(host, path)
        if text is None and importer:
            raise ConfigError(importer, f"it imports {path}, which does not exist")
        documents[path] = parse_toml(path, text or "")
        for entry in strings_at(path, documents[path], "imports"):
            # 1.6 expands a relative pattern in its working directory, which is the root.
            is_old = engine.version is not None and engine.version < (1, 7)
            base = "/" if is_old and "*" in entry else posixpath.dirname(path)
            pattern = posixpath.normpath(posixpath.join(base, entry))
            pending += ((each, path) for each in _expand(host, path, pattern))
            if len(documents) + len(pending) > MOST_IMPORTS:
                raise ConfigError(path, _TOO_MANY_IMPORTS)
    return documents


def _expand(host: HostFiles, importer: str, pattern: str) -> list[str]:
    if "*" not in pattern:
        return [pattern]
    fixed = pattern[: pattern.index("*")].rpartition("/")[0]
    paths = [fixed]
    for name in pattern[len(fixed) + 1 :].split("/"):
        paths = [path for each in paths for path in host.glob(each, name)]
        if len(paths) > MOST_IMPORTS:  # Links can make a tree endless.
            raise ConfigError(importer, _TOO_MANY_IMPORTS)
    return paths


def _merge(earlier: Table, later: Table) -> Table:
    merged = earlier | later
    for key, value in later.items():
        if isinstance(value, dict) and isinstance(earlier.get(key), dict):
            merged[key] = _merge(earlier[key], value)
    return merged
