import json
import re
import textwrap
from pathlib import Path

import pytest
from inspection.tables import PASTES
from typer.testing import CliRunner

from doctor.hosts import kinds
from kubexpu.cli.main import app
from kubexpu.host.doctor.failures import failures
from kubexpu.host.doctor.logs import examine_log, recognise

LINES = {
    "N1": "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. Make sure",
    "N2": "nvidia-container-cli: initialization error: nvml error: driver/library version mismatch",
    "N3": "Failed to initialize NVML: Unknown Error",
    "N4": "Failed to initialize NVML: Insufficient Permissions",
    "N5": "nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown",
    "N6": "load library failed: libnvidia-ml.so.1: cannot open shared object file: no such file",
    "N7": 'docker: could not select device driver "" with capabilities: [[gpu]].',
    "N8": 'failed to get sandbox runtime: no runtime for "nvidia" is configured',
    "N9": "E0102 03:04:05 factory.go:112] Incompatible strategy detected auto",
    "N10": "fork/exec /opt/toolkit/nvidia-container-runtime: no such file or directory: unknown",
    "N11": "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.6, please",
    "N12": "CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=all",
    "N13": "cudaGetDeviceCount() failed. Error 802: system not yet initialized",
    "N14": "Unable to determine the device handle for GPU 0000:3B:00.0: GPU is lost. Reboot",
    "N15": " cuda : Depends: cuda-12-4 (>= 12.4.1) but it is not going to be installed",
    "N16": "symbol lookup error: libvgpu.so: undefined symbol: _dl_sym, version GLIBC_PRIVATE",
    "N17": "ERROR: ld.so: object '/x/libvgpu.so' from /etc/ld.so.preload cannot be preloaded",
    "N18": "dcmi model initialized failed, because the device is used. ret is -8020",
    "N19": "DrvMngGetConsoleLogLevel failed. (ret=4)\ndcmi module initialize failed. ret is -8005",
    "N20": "npu-smi: error while loading shared libraries: libc_sec.so: cannot open shared object",
    "N21": "ImportError: libascend_hal.so: cannot open shared object file: No such file",
    "N22": "ImportError: libhccl.so: cannot open shared object file: No such file or directory",
    "N23": "NPU function error: aclInit, error code is 107001",
    "N24": "RuntimeError: Initialize:x.cpp:247 NPU function error: aclInit, error code is 507008",
    "N25": "Error: davinci[davinci0] already in use",
    "N26": "Do you want to try build driver after input kernel absolute path? [y/n]:",
    "N27": "[  12.345678] drv_vascend: Unknown symbol mdev_register_parent (err -2)",
    "N28": "E0102 framework.go:40] Failed to get plugin volcano-npu_v6.0.0_linux-aarch64.",
    "N29": "[ERROR] cannot get valid driver lib: check uid or mode failed",
    "N30": "[ERROR] failed to init devices parser: connecting to container runtime failed",
    "N31": "rpc error: code = Unimplemented desc = unknown service runtime.v1.RuntimeService",
    "N32": 'runc create failed: expected cgroupsPath to be of format "slice:prefix:name"',
    "N34": 'runtime "io.containerd.runtime.v1.linux" binary not installed "containerd-shim-v1-x"',
    "N35": "hostPath type check failed: /var/log/mindx-dl/noded is not a directory",
    "N36": "uid=1000(HwHiiAUser) gid=1000(HwHiiAUser)",
}


def doctor(pasted, *options):
    arguments = ["doctor", "--log", "-", *options]
    return CliRunner().invoke(app, arguments, pasted, catch_exceptions=False)


@pytest.mark.parametrize("kind", LINES)
def test_each_message_however_it_is_passed_on(kind):
    line = LINES[kind]
    twice_quoted = json.dumps({"log": f"err={json.dumps(line)}"})
    wrapped = textwrap.fill(line, 30, break_long_words=False, break_on_hyphens=False)
    for text in (line, twice_quoted, wrapped, line.upper()):
        assert kinds(examine_log("x", f"starting\n{text}\nstopping\n")) == [kind], text


@pytest.mark.parametrize("paste", PASTES)
def test_however_it_is_pasted(paste):
    log = "\n".join([LINES["N8"], LINES["N1"].replace("'", "\u2019"), ""])
    result = doctor(PASTES[paste](log if paste != "gbk remark" else LINES["N1"]), "--json")
    (report,) = json.loads(result.stdout)["reports"]
    assert (result.exit_code, report["first_broken"]) == (1, "module")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("docker: Error response from daemon: unknown or invalid runtime name: nvidia.", ["N8"]),
        ('exec: "nvidia-container-runtime": executable file not found in $PATH', ["N10"]),
        ("fork/exec /x/kubexpu-runtime-nvidia: no such file or directory", ["N10"]),
        ("fork/exec /x/kubexpu-runtime: no such file or directory", ["N10"]),
        ("Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error", ["N14"]),
        ("nvidia-container-cli: device error: invalid device id", []),
    ],
)
def test_other_spellings(line, expected):
    assert kinds(examine_log("x", line)) == expected


def test_the_lowest_layer_comes_first_with_its_line():
    lines = doctor(f"{LINES['N9']}\nok\n{LINES['N2']}\n").stdout.splitlines()
    assert lines[:4] == [
        "log -: first broken: versions",
        "BROKEN       versions",
        "             [N2] NVIDIA's libraries and the loaded module have different versions",
        "               seen: line 3: Driver/library version mismatch",
    ]


def test_a_harmless_log_gives_no_finding():
    result = doctor("aclInit at 12:00:01.507008 took 5078990 ns\nAssertionError: Invalid device id")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "log -: no finding")


def test_the_messages_of_the_outside_list(shared):
    rows = re.findall(
        r"^\| (N\d+) \| (`.*?) \|", (shared / "facts/failure-kinds.md").read_text(), re.M
    )
    assert len(rows) == 31
    for kind, cell in rows:
        message = " ".join(re.findall("`(.*?)`", cell))
        assert {each.kind for each in recognise(message)} == {kind}


def test_the_manual_has_every_kind_in_the_tables_words():
    page = (Path(__file__).parents[2] / "docs/troubleshoot/doctor.md").read_text()
    rows = re.findall(r"^\| `([\w-]+)` \| (\w+) \| (.*?) \| (.*?) ?\|$", page, re.MULTILINE)
    assert rows == [
        (kind, row.layer, row.problem, "; ".join(f"`{each}`" for each in row.messages))
        for kind, row in failures().items()
    ]
