"""The parsers in C, under the address and undefined-behaviour sanitizers."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import strategies as st

from fuzz.damage import ANY_JSON, misshapen, slips
from kubexpu.limiter import CardLimit, write_slice
from kubexpu.model.chips import Vendor

HERE = Path(__file__).parent
RUNTIME, CORE = HERE.parents[1] / "native/runtime", HERE.parents[1] / "native/limiter/core"
FLAGS = ("-D_GNU_SOURCE", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
# These programs end soon and free nothing.
SANITIZERS = {"ASAN_OPTIONS": "detect_leaks=0:exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}

CLAIM = "a" * 32
CONFIG = {
    "annotations": {"io.kubernetes.cri.container-type": "container"},
    "process": {
        "user": {"uid": 1000, "gid": 0},
        "env": ["NVIDIA_VISIBLE_DEVICES=all", "A=0", "ASCEND_VISIBLE_DEVICES=0"],
        "capabilities": {"bounding": ["CAP_KILL"]},
    },
    "mounts": [
        {"destination": "/opt/../a/b", "source": "/b"},
        {"destination": "/claim", "source": f"/state/claims/{CLAIM}"},
    ],
    "hooks": {"createContainer": [{"path": "/hook", "args": ["a"]}]},
    "linux": {"devices": [{"path": "/dev/a"}], "resources": {"devices": [{"allow": False}]}},
    "hostname": "as it was",
}
EDITS = {
    "env": ["A=1"],
    "deviceNodes": [{"path": "/dev/a", "type": "c", "major": 1, "minor": 2, "permissions": "rw"}],
    "mounts": [{"hostPath": "/h", "containerPath": "/opt", "options": ["bind"]}],
    "hooks": [{"hookName": "createContainer", "path": "/hook", "args": ["a"], "timeout": 1}],
}
SPEC = {"cdiVersion": "0.5.0", "devices": [{"containerEdits": EDITS}]}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sanitized")

    def build(*arguments):
        subprocess.run(["cc", *FLAGS, *arguments], cwd=directory, check=True)

    build("-c", *RUNTIME.glob("*.c"))
    build("-o", "wrapper", *directory.glob("*.o"))
    parser = ("json.o", "json_parse.o", "files.o", "report.o")
    build("-o", "json_echo", f"-I{RUNTIME}", HERE / "json_echo.c", *parser)
    build("-o", "limits_echo", f"-I{CORE}", HERE / "limits_echo.c", CORE / "slice.c")
    return directory


def run(*command, content=b"", cwd=None, **variables):
    result = subprocess.run(
        command, input=content, cwd=cwd, env=SANITIZERS | variables, capture_output=True
    )
    assert result.returncode in (0, 1), result.stderr.decode(errors="replace")
    return result


def strict_json(content):
    """Go's decoder, like ours, lets bytes through that are not UTF-8, and has no NaN."""
    return json.loads(content.decode(errors="replace"), parse_constant=int, parse_int=float)


def as_c_strings(value):
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(re.sub(r"(\\\\)|\\u0000|[\ud800-\udfff]", lambda m: m[1] or "\ufffd", text))


def test_json_is_read_as_python_reads_it(fuzz, programs):
    sound = rb'{"a":[0,-1.5e+3,true,false,null,{}],"\u00e9\ud83d\ude00\n\\":"\ud83d \u0000"}'
    words = [*(bytes([each]) for each in b'[]{}:,"\\ \n\0\x0c-+.e01u'), b"\\u", b"\\ud800", b"NaN"]

    @fuzz(slips(sound, words) | ANY_JSON.map(lambda value: json.dumps(value).encode()), examples=40)
    def _(content):
        result = run(programs / "json_echo", content=content)
        try:
            expected = strict_json(content)
        except ValueError:
            assert re.search(rb"the text is damaged: .* at byte \d+", result.stderr)
            return
        written_back, decoded = result.stdout.split(b"\n")[:2]
        assert strict_json(written_back) == expected
        assert strict_json(decoded) == as_c_strings(expected)


def test_a_config_is_edited_in_full_or_left_as_it_was(fuzz, programs, tmp_path):
    file = tmp_path / "config.json"
    places = {"KUBEXPU_STATE_DIR": "/state", "KUBEXPU_CDI_DIR": ".", "KUBEXPU_SETTINGS_DIR": "."}

    def create():
        command = (programs / "wrapper", "create", "id")
        return run(*command, cwd=tmp_path, KUBEXPU_NEXT_RUNTIME="/bin/true", **places)

    @fuzz(misshapen(CONFIG), st.just(SPEC) | misshapen(SPEC), examples=30)
    def _(config, spec):
        file.write_text(json.dumps(config))
        (tmp_path / f"kubexpu-{CLAIM}.json").write_text(json.dumps(spec))
        if (result := create()).returncode:
            assert re.match(rb"kubexpu-runtime: .*(is damaged: |cannot apply)", result.stderr)
            assert file.read_text() == json.dumps(config)
            return
        edited = json.loads(file.read_text())
        assert edited.get("hostname") == config.get("hostname")
        if config.get("annotations") == CONFIG["annotations"]:
            assert "NVIDIA_VISIBLE_DEVICES=all" not in file.read_text()
        if spec == SPEC and CLAIM in json.dumps(config):
            assert edited["process"]["env"][-1] == "A=1"
            assert edited["linux"]["devices"][-1]["minor"] == 2
        size = file.stat().st_size
        assert (create().returncode, file.stat().st_size) == (0, size), "nothing is added twice"


def cards_read(programs):
    result = run(programs / "limits_echo")
    rows = [line.split(b" ", 3) for line in result.stdout.split(b"\n")[:-1]]
    assert bool(rows) != (b"every card is refused, because" in result.stderr)
    return [(*map(int, numbers), uuid.decode("latin-1")) for *numbers, uuid in rows]


def test_the_limiter_reads_the_limits_that_were_written(fuzz, programs):
    card = st.builds(
        CardLimit,
        index=st.integers(0, 2**31 - 1),
        memory_mib=st.integers(1, 2**31 - 1),
        core_percent=st.integers(0, 100),
        uuid=st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1, max_size=95),
    )

    @fuzz(st.lists(card, min_size=1, max_size=8, unique_by=lambda each: each.index), examples=10)
    def _(cards):
        write_slice(programs, Vendor.NVIDIA, cards)
        assert cards_read(programs) == [
            (c.index, c.memory_mib, c.core_percent, c.uuid) for c in cards
        ]


def test_damaged_limits_give_only_what_they_say_or_no_card(fuzz, programs):
    card = b"card index=3 memory_mib=1024 core_percent=50 uuid=GPU-a\n"
    sound = b"kubexpu-limits 1\nvendor nvidia\ntenant t\npolicy elastic\n" + card + b"end\n"
    words = [b"\0", b"\n", b" ", b"-", b"0", b"9" * 30, b"x" * 300, b"x" * 70_000, card, card * 64]

    @fuzz(slips(sound, words), examples=40)
    def _(content):
        (programs / "limits").unlink(missing_ok=True)
        (programs / "limits").write_bytes(content)
        cards = cards_read(programs)
        assert len(cards) <= 64
        for index, memory_mib, core_percent, uuid in cards:
            for field in (
                f"index=0*{index} ",
                f"mib=0*{memory_mib} ",
                f"percent=0*{core_percent} ",
            ):
                assert re.search(field.encode(), content)
            assert f"uuid={uuid}\n".encode("latin-1") in content
            assert memory_mib > 0
            assert core_percent <= 100
            assert b"\nend" in content
