"""What dockerd makes of daemon.json and its command line."""

from kubexpu.host.engines.documents import parse_json, read_text, strings_at, table_at, value_at
from kubexpu.host.engines.model import OCI, Configuration, Engine, Handler, Kind
from kubexpu.host.engines.processes import flag_value, flag_values
from kubexpu.vendors.hostfiles import HostFiles

CGROUP_OPTION = "native.cgroupdriver="
FIRST_WITH_CDI = (25,)
_FIRST_WITH_CDI_ON = (28, 3)
_LIVE_RESTORE_FLAGS = {"--live-restore", "--live-restore=true"}


def read_docker(host: HostFiles, engine: Engine) -> Configuration:
    path, text = engine.config, read_text(host, engine.config)
    document = parse_json(path, text or "")
    options = [
        *strings_at(path, document, "exec-opts"),
        *flag_values(engine.arguments, "--exec-opt"),
    ]
    drivers = [each.partition("=")[2].strip() for each in options if is_cgroup_option(each)]
    systemd = drivers[-1] == "systemd" if drivers else _chooses_systemd(host)

    handlers = {"runc": Handler(name="runc", systemd_cgroup=systemd)}
    for added in flag_values(engine.arguments, "--add-runtime"):
        name, _, binary = added.partition("=")
        handlers[name] = Handler(name=name, binary=binary, systemd_cgroup=systemd)
    for name in table_at(path, document, "runtimes"):
        handlers[name] = Handler(
            name=name,
            binary=value_at(path, document, str, "runtimes", name, "path"),
            shim=value_at(path, document, str, "runtimes", name, "runtimeType") or OCI,
            systemd_cgroup=systemd,
            file=path,
        )
    by_flag = flag_value(engine.arguments, "--default-runtime")
    version = engine.version or FIRST_WITH_CDI
    cdi = value_at(path, document, bool, "features", "cdi")
    return Configuration(
        files=() if text is None else (path,),
        default=value_at(path, document, str, "default-runtime") or by_flag or "runc",
        handlers=handlers,
        cdi=version >= FIRST_WITH_CDI and (version >= _FIRST_WITH_CDI_ON if cdi is None else cdi),
    )


def stops_containers(host: HostFiles, engine: Engine) -> bool:
    """Whether a restart of it does."""
    if engine.kind is not Kind.DOCKER or _LIVE_RESTORE_FLAGS.intersection(engine.arguments):
        return False
    document = parse_json(engine.config, read_text(host, engine.config) or "")
    return not value_at(engine.config, document, bool, "live-restore")


def is_cgroup_option(option: str) -> bool:
    return option.replace(" ", "").lower().startswith(CGROUP_OPTION)


def _chooses_systemd(host: HostFiles) -> bool | None:
    """Left alone, it does so on cgroup v2 under systemd."""
    signs = ("/sys/fs/cgroup/cgroup.controllers", "/run/systemd/system")
    return all(map(host.exists, signs)) or None
