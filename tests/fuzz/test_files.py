"""Profiles, engines' files, traces, tool output, logs and snapshots."""

import csv
import json
import re
import signal
import tomllib
from contextlib import suppress
from importlib import resources
from pathlib import Path

import msgspec
import pytest
import tomlkit
from hypothesis import strategies as st
from inspection.tables import BRIDGED_PAIRS, MAPPING, ONE_CHIP_CARDS, PAIRED_DIES, matrix
from typer.testing import CliRunner

from benchmarks._inputs.readers import PODS_HEADER
from fuzz.damage import ODD_VALUES, misshapen, slips
from kubexpu.cli.main import app
from kubexpu.errors import KubexpuError
from kubexpu.host.doctor.logs import recognise
from kubexpu.host.engines.documents import parse_toml
from kubexpu.host.engines.kubelet import find_kubelet
from kubexpu.host.engines.model import ConfigError
from kubexpu.host.inspect.capture import read_capture
from kubexpu.host.inspect.drawing import draw
from kubexpu.host.inspect.profile import write_profile
from kubexpu.host.pasted import clean
from kubexpu.host.setup.machine import Machine
from kubexpu.host.setup.runtime.planning import plan_for_file
from kubexpu.model.chips import Vendor
from kubexpu.replay.trace import TracePod, read_pods
from kubexpu.vendors import patterns
from kubexpu.vendors.ascend.families import Family
from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles
from kubexpu.vendors.profile_file import ProfileError, ProfileFile
from kubexpu.vendors.profiles import Hardware, Profile, first_match, load_profile

SNAPSHOT = Path(__file__).parents[1] / "cli/snapshot-1.json"
CRI = 'plugins."io.containerd.grpc.v1.cri".containerd'
ENGINE_FILES = {
    "containerd": f"""\
version = 2
imports = ["conf.d/*.toml"]
disabled_plugins = ["cri", 'zfs']  # [a]
[{CRI}]
default_runtime_name = \"""nvidia\"""
[{CRI}.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = false }}
[{CRI}.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/bin/nvidia-container-runtime"
""",
    "crio": """\
[crio.runtime]
default_runtime = "crun"
cgroup_manager = "cgroupfs"
[crio.runtime.runtimes.crun]
runtime_path = "/usr/bin/crun"
runtime_type = "oci"
""",
}
DAEMON_JSON = {
    "default-runtime": "nvidia",
    "exec-opts": ["native.cgroupdriver=cgroupfs"],
    "runtimes": {"nvidia": {"path": "nvidia-container-runtime", "runtimeArgs": []}},
}
TOML_WORDS = [*"[]{}=,.\"'#\n\\ \0", '"""', "'''", "[[a]]\n", "a." * 50, "[" * 2000, "{a=" * 2000]
TOML_VALUES = [each for each in ODD_VALUES if "None" not in repr(each)]


def test_a_pattern_that_backtracks_without_end_is_given_up_by_name(monkeypatch, tmp_path):
    monkeypatch.setattr(patterns, "MOST_CPU_SECONDS", 0.05)
    row = b"format = 1\n[[server]]\nname = 'it'\nwhen = [{ chip_name = '((.*)*)*PCIE' }]"
    file = ProfileFile("ours", row)
    servers = load_profile(HostFiles(tmp_path), Vendor.ASCEND, Profile[Family], file).server
    with pytest.raises(DriverError, match=r"PCIE' takes over 0\.05 s on 'NVIDIA A100-SXM4-80GB'"):
        first_match(servers, Hardware(chip_name="NVIDIA A100-SXM4-80GB"))
    assert first_match(servers, Hardware(chip_name="A-PCIE")).name == "it"
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_a_profile_of_any_shape_is_used_or_refused_by_line(fuzz, tmp_path):
    rows = {}
    for name in ("profile", "templates", "faults"):
        text = (resources.files("kubexpu.vendors.ascend") / f"{name}.toml").read_text()
        rows |= {k: v[:2] if isinstance(v, list) else v for k, v in tomllib.loads(text).items()}

    @fuzz(misshapen(rows, TOML_VALUES).map(tomlkit.dumps), examples=30)
    def _(text):
        try:
            file = ProfileFile("ours", text.encode())
            profile = load_profile(HostFiles(tmp_path), Vendor.ASCEND, Profile[Family], file)
        except ProfileError as error:
            assert 1 <= error.line <= text.count("\n") + 1  # noqa: PT017
        else:
            assert first_match(profile.server, Hardware(chip_name="910B2", chips=8)).name


def test_an_engines_toml_reads_as_tomllib_reads_it_unless_it_is_too_deep(fuzz):
    @fuzz(slips(ENGINE_FILES["containerd"], TOML_WORDS), examples=150)
    def _(text):
        try:
            ours = parse_toml("it", text)
        except ConfigError as error:
            if "too deeply" in str(error):
                assert re.search(r"(a\.|\[|\{a=){12}", text)
            else:
                with pytest.raises(tomllib.TOMLDecodeError):
                    tomllib.loads(text)
        else:
            assert ours == tomllib.loads(text)


@pytest.mark.parametrize("engine", [*ENGINE_FILES, "docker"])
def test_an_engines_file_of_any_shape_is_refused_or_settles_after_one_edit(fuzz, tmp_path, engine):
    if engine == "docker":
        file, texts = tmp_path / "it.json", misshapen(DAEMON_JSON).map(json.dumps)
    else:
        shapes = misshapen(tomllib.loads(ENGINE_FILES[engine]), TOML_VALUES)
        file, texts = tmp_path / "it.toml", shapes.map(tomlkit.dumps)
    (tmp_path / "root").mkdir()

    def edits():
        plan, _ = plan_for_file(Machine(tmp_path / "root"), file, "systemd")
        return [put.new for step in plan.steps for put in step.actions[0].puts]

    @fuzz(texts, examples=15)
    def _(text):
        file.write_text(text)
        try:
            first = edits()
        except KubexpuError as error:
            assert str(tmp_path) in str(error)  # noqa: PT017
            return
        file.write_text(first[0] if first else text)
        assert edits() == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a =\u00a01", "no-break space"),
        ("```toml", "Markdown"),
        ("a = 1\rb = 2", "carriage return"),
    ],
)
def test_what_a_web_page_or_an_editor_did_to_toml_is_named(text, cause):
    with pytest.raises(ConfigError, match=f"line 1: .*{cause}"):
        parse_toml("it", text)


def test_kubelets_configuration_is_read_or_refused_by_name(fuzz, tmp_path):
    file = tmp_path / "var/lib/kubelet/config.yaml"
    file.parent.mkdir(parents=True)
    words = [*"[]{}:-?'\"&*!\t\n\0", "2027-13-45", "9" * 5000, "[" * 2000, "<<: ", "!!int "]

    @fuzz(slips("kind: K\ncgroupDriver: systemd\nlogging: {flush: 0}\nsince: \n", words))
    def _(text):
        file.write_text(text)
        try:
            assert find_kubelet(HostFiles(tmp_path)).cgroup_driver in ("systemd", "cgroupfs")
        except ConfigError as error:
            assert "config" in error.path  # noqa: PT017


def test_a_trace_that_pythons_csv_wrote_is_read_back(fuzz, tmp_path):
    names = st.text("ab,;\t\"' \n\u6607", max_size=6).map(lambda middle: f"p{middle}p")
    amounts, file = st.integers(0, 2**31), tmp_path / "pods.csv"
    pods = st.builds(TracePod, names, amounts, amounts, st.integers(1, 8), st.integers(1, 1000))

    @fuzz(st.lists(pods, max_size=4), st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-16"]))
    def _(written, delimiter, encoding):
        with file.open("w", newline="", encoding=encoding) as out:
            rows = [msgspec.structs.astuple(each)[:5] for each in written]
            csv.writer(out, delimiter=delimiter).writerows([PODS_HEADER.strip().split(","), *rows])
        assert read_pods(file) == written


def test_a_trace_with_slips_is_read_or_refused_by_line(fuzz, tmp_path):
    sound, file = f'{PODS_HEADER}a,1000,1e+03,1,500\n"b",0,0,0,0\n'.encode(), tmp_path / "pods.csv"
    words = [*(bytes([each]) for each in b',;"\r\n\0\xff-.e'), b"9" * 5000, b"\xff\xfe"]

    @fuzz(slips(sound, words))
    def _(content):
        file.write_bytes(content)
        try:
            assert all(0 <= each.card_milli <= 1000 for each in read_pods(file))
        except KubexpuError as error:
            assert re.search(r"pods\.csv:\d+: \w", str(error))  # noqa: PT017


def test_tool_output_with_slips_is_refused_or_holds_only_what_was_written(fuzz):
    groups = matrix("NPU", 4, lambda one, other: "HCCS" if one // 2 == other // 2 else "SYS")
    tables = (PAIRED_DIES, ONE_CHIP_CARDS, MAPPING, BRIDGED_PAIRS, groups)
    words = [
        *"|\n\t X/(+-",
        " GPU0 ",
        " NPU7 ",
        " GPU01 ",
        " CPU ",
        " NV99 ",
        "...",
        "&#0;",
        "\u00b2",
    ]

    @fuzz(st.one_of(slips(each, words) for each in tables), examples=150)
    def _(pasted):
        with suppress(KubexpuError):
            capture = read_capture(text := clean(pasted))
            assert list(draw(capture))
            assert all(str(each.pid) in text for each in capture.processes)
            assert all((each.bus_id or "") in text for each in capture.chips)
            assert tomllib.loads(write_profile(capture, "it", None))["format"] == 1


def test_a_second_row_titled_npu_does_not_number_the_card():
    capture = read_capture(
        ONE_CHIP_CARDS.replace("|        |   ", "| NPU    |   ", 1).replace(
            "|        |   ", "| x      |   "
        )
    )
    assert [chip.npu for chip in capture.chips] == [5]


def test_a_known_message_is_found_on_its_line_in_any_noise(fuzz):
    noise = st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\r\n&\\"), max_size=9)
    )

    @fuzz(noise, noise, st.sampled_from(["\n", "\r\n"]))
    def _(before, after, end):
        log = end.join([*before, "Driver/library version mismatch", *after])
        assert [(each.kind, each.line) for each in recognise(clean(log))] == [
            ("N2", len(before) + 1)
        ]


def test_a_snapshot_of_any_shape_is_answered_or_refused(fuzz, tmp_path):
    file = tmp_path / "snapshot.json"

    @fuzz(misshapen(json.loads(SNAPSHOT.read_text())), examples=30)
    def _(snapshot):
        file.write_text(json.dumps(snapshot))
        result = CliRunner().invoke(app, ["explain", "big", "--snapshot", str(file), "--json"])
        if isinstance(result.exception, SystemExit | None):
            assert "A fault in kubexpu" not in result.stdout
            assert json.loads(result.stdout)["verdict"]
        elif not isinstance(result.exception, KubexpuError):
            raise result.exception


def test_an_item_of_a_snapshot_with_a_wrong_type_is_left_out_and_named(tmp_path):
    file = tmp_path / "snapshot.json"
    file.write_text(SNAPSHOT.read_text().replace('"nodeName": "large"', '"nodeName": []'))
    result = CliRunner().invoke(app, ["explain", "big", "--snapshot", str(file)])
    assert re.search(r"Item 0 of /api/v1/pods is left out: .*\$\.node", result.stdout)
