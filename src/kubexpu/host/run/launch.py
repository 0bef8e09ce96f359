"""Becomes the command, so that its streams, signals and exit status need no go-between.

This half of a run is a fresh interpreter: vendors' libraries start threads, and a process with
threads cannot enter a user namespace.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import msgspec
from msgspec import Struct

from kubexpu import linux
from kubexpu.errors import KubexpuError
from kubexpu.files import write_atomically
from kubexpu.host.run import view
from kubexpu.host.run.lifetime import RUN_VARIABLE
from kubexpu.limiter import SliceMount, link_slice

_PRELOAD = Path("/etc/ld.so.preload")
_SLICE_IN_ETC = Path("/etc/kubexpu-slice")
# The shell's statuses for a command that never started.
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127


class Plan(Struct, frozen=True, kw_only=True):
    directory: Path
    limiter: Path | None
    """The library, in the directory that holds its limits. None for whole cards."""
    slice_mounts: list[SliceMount]
    library_dirs: list[Path]
    program_dirs: list[Path]
    other_devices: list[Path]
    visibility: dict[str, str]


def launch(plan: Plan, command: Sequence[str]) -> NoReturn:
    sys.stderr.flush()
    # Python's own JSON, unlike msgspec's, can carry a file's name that is not UTF-8.
    encoded = json.dumps(msgspec.to_builtins(plan, enc_hook=os.fspath))
    arguments = [sys.executable, "-P", "-m", __name__, encoded]
    os.execve(sys.executable, [*arguments, *command], _callers_environment())


def notify(message: object) -> None:
    print(f"kubexpu: {message}", file=sys.stderr, flush=True)


def _callers_environment() -> dict[str, str]:
    # Not os.environ, to which Python adds LC_CTYPE when it dislikes the locale.
    variables = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    pairs = (variable.partition("=") for variable in variables)
    return {name: value for name, _, value in pairs if name}


def _confine(plan: Plan) -> dict[str, str]:
    """Returns the command's environment."""
    environment = _callers_environment() | {RUN_VARIABLE: str(plan.directory)}
    environment.setdefault("PATH", os.defpath)
    _prepend(environment, "PATH", plan.program_dirs)
    _prepend(environment, "LD_LIBRARY_PATH", plan.library_dirs)
    if obstacle := view.obstacle():
        notify(
            f"no mount namespace can be had here ({obstacle}), so the grant is kept in environment "
            "variables: a process that clears its environment escapes it"
        )
        limiter = _confine_by_environment(plan, environment)
    else:
        limiter = _confine_by_mounts(plan, environment)
    if limiter:
        _check_preloaded(limiter, environment)
    return environment


def _confine_by_environment(plan: Plan, environment: dict[str, str]) -> Path | None:
    environment |= plan.visibility
    if plan.limiter:
        if " " in str(plan.limiter):
            raise KubexpuError(
                f"LD_PRELOAD cannot name {plan.limiter}, which has a space in it; "
                "choose another directory with --state"
            )
        link_slice(plan.limiter.parent, plan.slice_mounts)
        _prepend(environment, "LD_PRELOAD", [plan.limiter])
    return plan.limiter


def _confine_by_mounts(plan: Plan, environment: dict[str, str]) -> Path | None:
    directory = plan.directory
    view.enter()
    linux.bind(directory, directory)  # Marks every process of the run; see lifetime.py.
    for device in filter(Path.exists, plan.other_devices):
        view.block_device(device)
    # The caller's values count the host's chips, and would hide those that are left.
    for name in plan.visibility:
        environment.pop(name, None)

    additions = {}
    if plan.library_dirs:
        try:
            view.write_library_cache(directory / "ld.so.cache", plan.library_dirs)
            additions["ld.so.cache"] = directory / "ld.so.cache"
        except KubexpuError as error:
            notify(f"{error}; the driver's libraries are found only through LD_LIBRARY_PATH")
    limiter = None
    if plan.limiter:
        for mount in plan.slice_mounts:
            point = plan.limiter.with_name(mount.name)
            view.show_over(point, mount.host_path, writable=mount.writable)
        # In /etc it loads for any user, whatever the state directory's name and permissions.
        limiter = _SLICE_IN_ETC / plan.limiter.name
        hosts_own = _PRELOAD.read_bytes() if _PRELOAD.exists() else b""
        write_atomically(directory / _PRELOAD.name, f"{limiter}\n".encode() + hosts_own)
        additions[_PRELOAD.name] = directory / _PRELOAD.name
        additions[_SLICE_IN_ETC.name] = plan.limiter.parent
    if additions:
        view.add_to_etc(additions)
    return limiter


def _prepend(environment: dict[str, str], name: str, paths: Sequence[Path]) -> None:
    if paths:
        environment[name] = ":".join(filter(None, (*map(str, paths), environment.get(name))))


def _check_preloaded(limiter: Path, environment: dict[str, str]) -> None:
    """The loader only warns of a library that it cannot preload, and the program runs uncapped."""
    script = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOLOAD)"
    trial = subprocess.run(
        [sys.executable, "-I", "-S", "-c", script, limiter],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if trial.returncode:
        complaint = trial.stderr.decode(errors="replace").partition("\n")[0]
        raise KubexpuError(
            "the limiter does not load, so the command was not started; if the state directory is "
            f"mounted noexec, choose another with --state. The loader said: {complaint}"
        )


def _main(encoded_plan: str, *command: str) -> NoReturn:
    if not command[0]:
        notify("cannot run a command whose name is empty")
        sys.exit(_NOT_FOUND)
    plan = msgspec.convert(json.loads(encoded_plan), Plan, dec_hook=lambda _, name: Path(name))
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A caller that ignores SIGCHLD would leave us unable to wait for our helpers.
    callers_sigchld = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        environment = _confine(plan)
    except (KubexpuError, OSError) as error:
        notify(error)
        sys.exit(1)
    signal.signal(signal.SIGCHLD, callers_sigchld)
    # Python ignores these two, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        notify(f"cannot run {command[0]}: {error.strerror}")
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE)


if __name__ == "__main__":
    _main(*sys.argv[1:])
