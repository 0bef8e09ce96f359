"""May users open the chips, and is nobody else holding them?"""

import difflib
import grp
import pwd
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import pynvml

from kubexpu.host.doctor.failures import Layer, found
from kubexpu.host.doctor.layers.module import CONTROL_NODES, DCMI_OCCUPIED, is_shut
from kubexpu.host.doctor.node import Node
from kubexpu.host.doctor.report import Finding, Step, judged
from kubexpu.host.drivers import ASCEND_INFO, RUN_USER
from kubexpu.host.files import account_names, status_of
from kubexpu.model.chips import Vendor

_VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"


def check(node: Node) -> Step:
    findings: list[Finding] = []
    if Vendor.NVIDIA in node.vendors:
        findings += found("N4", *_closed_gpus(node))
    if Vendor.ASCEND in node.vendors:
        findings += _ascend(node)
    return judged(Layer.ACCESS, findings)


def _closed_gpus(node: Node) -> Iterator[str]:
    answer = node.answers[Vendor.NVIDIA]
    if answer.code == pynvml.NVML_ERROR_NO_PERMISSION:
        yield str(answer.error)
    if is_shut(node, Vendor.NVIDIA):
        yield f"this user may not open {CONTROL_NODES[Vendor.NVIDIA]}"
    for path in node.host.existing(("/dev/nvidiactl", *node.host.glob("/dev", "nvidia[0-9]*"))):
        status = node.host.locate(path).stat()
        for_a_group = status.st_gid != 0 and status.st_mode & 0o060 == 0o060
        if not for_a_group and status.st_mode & 0o006 != 0o006:
            yield f"{path} has the mode {stat.S_IMODE(status.st_mode):o}, for its owner alone"


def _ascend(node: Node) -> Iterator[Finding]:
    answer = node.answers[Vendor.ASCEND]
    yield from found("N36", *_missing_accounts(node))
    if is_shut(node, Vendor.ASCEND):
        yield from found(
            "N19",
            f"this user may not open {CONTROL_NODES[Vendor.ASCEND]}",
            fix=f"Run `usermod -aG {RUN_USER} USER` and log in again, or work as root.",
        )
    yield from found("N29", *_loose_paths(node))
    if answer.code == DCMI_OCCUPIED:
        yield from found("N18", str(answer.error))
    if node.in_cluster:
        yield from found("N25", *_outsiders(node))
    ids = node.environment.get(_VISIBLE, "").replace(",", " ").split()
    if answer.chips and not set(ids) <= {str(n) for n in range(len(answer.chips))}:
        yield from found("N23", f"it holds an id that is not from 0 to {len(answer.chips) - 1}")


def _missing_accounts(node: Node) -> Iterator[str]:
    info = node.host.settings(ASCEND_INFO)
    for key, path, look_up in (
        ("UserName", "/etc/passwd", pwd.getpwnam),
        ("UserGroup", "/etc/group", grp.getgrnam),
    ):
        wanted = info.get(key, RUN_USER)
        names = account_names(node.host, path)
        if not names or wanted in names:
            continue
        if node.host.locate("/") == Path("/"):
            with suppress(KeyError):  # It may come from a directory service.
                look_up(wanted)
                continue
        if similar := difflib.get_close_matches(wanted, names, n=1, cutoff=0.7):
            yield f"{path} has {similar[0]}, and no {wanted}"
        elif info:
            yield f"{path} has no {wanted}"


def _loose_paths(node: Node) -> Iterator[str]:
    library, root = node.libraries.get(Vendor.ASCEND), status_of(node.host, "/")
    if not library or not root:
        return
    resolved = PurePosixPath(node.host.resolve(library))
    for path in (resolved, *resolved.parents[:-1]):
        status = node.host.locate(str(path)).stat()
        if status.st_uid != root.st_uid or status.st_mode & 0o022:
            yield f"{path} has the owner {status.st_uid} and the mode {status.st_mode & 0o777:o}"


def _outsiders(node: Node) -> Iterator[str]:
    """A privileged container sees every chip, and holds none by that."""
    first_of_each = {each.container: each for each in reversed(node.contained)}
    for each in reversed(first_of_each.values()):
        # Its chips come last: a process that has just ended seems to be in no pod.
        if not each.in_a_pod and not each.privileged and (chips := each.sees("davinci[0-9]*")):
            yield f"a container that is no pod (pid {each.process.pid}) has {' '.join(chips)}"
