"""Some distributions write containerd's file anew at each start, so edits must go elsewhere."""

import posixpath
from dataclasses import replace

from kubexpu.host.engines.containerd import Containerd
from kubexpu.host.engines.documents import Table, parse_toml, read_text, read_toml, strings_at
from kubexpu.host.engines.model import ConfigError, Engine
from kubexpu.host.setup.runtime.containerd import edit_containerd
from kubexpu.host.setup.runtime.editing import Keys, Settings, as_toml, edit_toml
from kubexpu.host.setup.runtime.wrapping import Wrapping
from kubexpu.vendors.hostfiles import HostFiles


class TemplateError(ConfigError):
    """Only its author can edit it. The wrapper is installed all the same, for it to name."""


def edit_rancher(
    host: HostFiles, engine: Engine, wrapping: Wrapping, systemd: bool | None, notes: list[str]
) -> dict[str, str]:
    """A drop-in where the generated file imports some, and otherwise its template."""
    document = read_toml(host, engine.config)
    directory = posixpath.dirname(engine.config)
    stem = f"{directory}/{'config-v3' if document.get('version') == 3 else 'config'}.toml"

    def edit(config: str) -> tuple[dict[str, str], Settings]:
        """The texts of the other files, and what changes in this one."""
        texts = edit_containerd(host, replace(engine, config=config), wrapping, None, notes)
        return texts, _changes(host, config, texts[config]) if config in texts else {}

    imports = strings_at(engine.config, document, "imports")
    if Containerd(host, engine).merges and f"{stem}.d/*.toml" in imports:
        texts, settings = edit(engine.config)
        texts.pop(engine.config, None)
        if settings:
            path = f"{stem}.d/99-kubexpu.toml"
            text = texts.get(path) or read_text(host, path) or ""
            texts[path] = edit_toml(path, text, {("version",): document["version"], **settings})
        return texts

    template = f"{stem}.tmpl"
    if not host.exists(template) and host.exists(older := f"{directory}/config.toml.tmpl"):
        template = older
    source = template if host.exists(template) else engine.config
    text = read_text(host, source) or ""
    if "{{" not in text:
        texts, settings = edit(source)
        if source != template and (edited := texts.pop(source, None)) and settings:
            texts[template] = edited
            notes.append(
                f"{template} is a copy of what {engine.distribution} generates today; "
                "after an upgrade or a change to registries.yaml, delete it and run this again"
            )
        return texts

    texts, settings = edit(engine.config)
    if settings:
        line = text.count("\n", 0, text.index("{{")) + 1
        cause = f"this is a Go template, not TOML; have it produce these:\n{as_toml(settings)}"
        raise TemplateError(source, cause, line)
    return texts


def refuse_generated(host: HostFiles, texts: dict[str, str]) -> None:
    """For the distributions whose sources only their operator can edit."""
    for path, text in texts.items():
        template = f"{posixpath.dirname(path)}/containerd-template.toml"
        if path != template and host.exists(template):
            maker, source = "MicroK8s", template
        elif path.startswith("/run/k0s/") or "k0s_managed=true" in text:
            maker, source = "k0s", "a file in /etc/k0s/containerd.d"
        else:
            continue
        if settings := _changes(host, path, text):
            cause = f"{maker} writes it anew at each start; put these in {source}"
            raise TemplateError(path, f"{cause}:\n{as_toml(settings)}")


def _changes(host: HostFiles, path: str, text: str) -> Settings:
    return _differences(read_toml(host, path), parse_toml(path, text))


def _differences(old: Table, new: Table, keys: Keys = ()) -> Settings:
    settings: Settings = {}
    for key, value in new.items():
        if isinstance(value, dict):
            settings |= _differences(old.get(key, {}), value, (*keys, key))
        elif old.get(key) != value:
            settings[*keys, key] = value
    return settings
