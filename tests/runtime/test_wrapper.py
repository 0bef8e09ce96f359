"""kubexpu-runtime in front of a next runtime that only prints its arguments."""

import json
import subprocess
from datetime import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kubexpu.native import native_path

CLAIM = "0123456789abcdef" * 2
NODE = {"path": "/dev/davinci3", "type": "c", "major": 236, "minor": 3, "fileMode": 0o666}
HOOK = {"path": "/opt/hook", "args": ["hook", "update-ldcache"], "env": ["A=b"]}
EDITS = {
    "env": ["NVIDIA_VISIBLE_DEVICES=void", "NEW=1"],
    "deviceNodes": [NODE | {"permissions": "rw"}],
    "mounts": [
        {"hostPath": "/host/usage", "containerPath": "/opt/kubexpu/usage", "options": ["bind"]},
        {"hostPath": "/host/slice", "containerPath": "/opt/kubexpu", "type": "bind"},
    ],
    "hooks": [HOOK | {"hookName": "createContainer"}],
}


def spec_with(edits):
    devices = [{"name": CLAIM, "containerEdits": edits}]
    return json.dumps({"cdiVersion": "0.5.0", "kind": "kubexpu.io/claim", "devices": devices})


class Host:
    def __init__(self, root):
        self.root = root
        self.config = root / "bundle/config.json"
        self.spec = root / f"cdi/kubexpu-{CLAIM}.json"
        self.claim = root / "state/claims" / CLAIM
        self.runc = root / "bin/runc"
        for path in (self.config, self.spec, self.claim, self.runc):
            path.parent.mkdir(parents=True)
        self.runc.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        self.runc.chmod(0o755)
        self.spec.write_text(spec_with(EDITS))
        self.environment = {
            "KUBEXPU_STATE_DIR": str(root / "state"),
            "KUBEXPU_CDI_DIR": str(root / "cdi"),
            "KUBEXPU_SETTINGS_DIR": str(root),
            "KUBEXPU_NEXT_RUNTIME": str(self.runc),
        }
        self.write_config()

    def write_config(self, *, source=None, mounts=(), **sections):
        claim = {"destination": "/run/claim", "source": str(source or self.claim)}
        self.config.write_text(json.dumps({"mounts": [*mounts, claim], **sections}, indent=1))

    def run(self, *arguments, cwd=None):
        return subprocess.run(
            [native_path("kubexpu-runtime"), *arguments],
            env=self.environment,
            cwd=cwd or self.root,
            capture_output=True,
            text=True,
        )

    def create(self, *flags):
        return self.run(*flags, "create", "--bundle", "bundle", "id")

    def edited(self):
        result = self.create()
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(self.config.read_bytes())


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def test_a_claim_gets_its_edits(host):
    deny_all = {"allow": False, "access": "rwm"}
    host.write_config(
        process={
            "user": {"uid": 1000, "gid": 0},
            "env": ["NVIDIA_VISIBLE_DEVICES=all", "NEWER=2", "NVIDIA_VISIBLE_DEVICES=0"],
        },
        mounts=[
            {"destination": "/opt/kubexpu", "source": "/tenant"},
            {"destination": "/opt//", "source": "/volume"},
        ],
        linux={"devices": [NODE | {"minor": 9}], "resources": {"devices": [deny_all]}},
        hooks=None,
    )
    config = host.edited()

    assert config["process"]["env"] == ["NEWER=2", "NVIDIA_VISIBLE_DEVICES=void", "NEW=1"]
    assert config["linux"]["devices"] == [NODE | {"uid": 1000}]
    assert config["linux"]["resources"]["devices"] == [
        deny_all,
        {"allow": True, "type": "c", "major": 236, "minor": 3, "access": "rw"},
    ]
    assert config["mounts"] == [
        {"destination": "/opt//", "source": "/volume"},
        {"destination": "/run/claim", "source": str(host.claim)},
        {"destination": "/opt/kubexpu", "source": "/host/slice", "type": "bind"},
        {"destination": "/opt/kubexpu/usage", "source": "/host/usage", "options": ["bind"]},
    ]
    assert config["hooks"] == {"createContainer": [HOOK]}


def test_edits_that_an_engine_has_applied_are_not_doubled(host):
    once = host.edited()
    host.config.write_text(json.dumps(once, sort_keys=True))
    assert host.edited() == once


def test_every_claim_of_a_container_is_applied(host):
    other = "f" * 32
    host.spec.with_name(f"kubexpu-{other}.json").write_text(spec_with({"env": ["OTHER=1"]}))
    host.write_config(mounts=[{"destination": "/o", "source": str(host.claim.with_name(other))}])
    assert {"NEW=1", "OTHER=1"} <= set(host.edited()["process"]["env"])


def test_a_claim_is_known_after_the_engine_has_resolved_its_links(host):
    (host.root / "link").symlink_to("state")
    host.environment["KUBEXPU_STATE_DIR"] = str(host.root / "link")
    assert "hooks" in host.edited()


def test_what_is_not_edited_keeps_its_spelling_and_the_file_its_mode(host):
    untouched = r'"x":[18446744073709551615,-0.10E+2,"\u003c\ud83d\ude00\u0000\/",null,{}]'
    text = host.config.read_text().replace("/claims/", r"\/claims\u002f")
    host.config.write_text("{" + untouched + "," + text[1:])
    host.config.chmod(0o640)

    assert "hooks" in host.edited()
    assert untouched in host.config.read_text()
    assert host.config.stat().st_mode & 0o777 == 0o640
    assert list(host.config.parent.iterdir()) == [host.config]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    value=st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=12,
    )
)
def test_any_json_survives(host, value):
    host.write_config(annotations=value)
    assert host.edited()["annotations"] == value


@pytest.mark.parametrize(
    ("line", "edits"),
    [
        ("create --bundle bundle id", True),
        ("run -d -b bundle id", True),
        ("create -bundle=bundle id", True),
        ("create id --no-pivot -b=bundle", True),
        ("--root /r --log l --log-format json --systemd-cgroup create -b bundle id", True),
        ("--root delete --debug create --pid-file --bundle -b bundle id", True),
        ("create -b elsewhere -b bundle id", True),
        ("--root create delete -b bundle id", False),
        ("exec id create --bundle bundle", False),
        ("create --pid-file -b bundle", False),
        ("create --bundle", False),
        ("--version", False),
    ],
)
def test_the_command_line_is_read_as_runc_reads_it(host, line, edits):
    before = host.config.read_bytes()
    assert host.run(*line.split()).stdout.split() == line.split()
    assert (host.config.read_bytes() != before) == edits


def test_the_bundle_defaults_to_the_working_directory(host):
    host.run("create", "id", cwd=host.config.parent)
    assert "hooks" in json.loads(host.config.read_text())


@pytest.mark.parametrize(
    "source",
    ["{claim}/", "{claim}0", "{claim}\0", "/x{claim}", "{claims}", "{claims}/" + CLAIM.upper()],
)
def test_other_containers_pass_byte_for_byte(host, source):
    host.write_config(source=source.format(claim=host.claim, claims=host.claim.parent))
    before = host.config.read_bytes()
    assert host.create().returncode == 0
    assert host.config.read_bytes() == before


def test_a_damaged_config_is_passed_on_only_if_it_cannot_hold_a_claim(host):
    host.config.write_text(host.config.read_text()[:-2])
    assert "config.json is damaged: expected ',' or '}'" in host.create().stderr
    host.config.write_text("{")
    assert host.create().returncode == 0


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (None, "No such file"),
        ("", "expected a value at byte 0"),
        (spec_with(EDITS)[:-20], "unfinished string"),
        (spec_with(EDITS) + "\0", "expected the end"),
        ('{"a":"\\x"}', "bad escape"),
        ("[1,]", "expected a value"),
        ("[" * 65, "nested deeper than 64"),
        (" " * (17 << 20), "larger than 16 MiB"),
        ("[]", '"cdiVersion" is missing'),
        ('{"cdiVersion":"0.5.0","devices":[]}', "0 devices"),
        (spec_with({}), "no edits"),
        (spec_with({"env": ["A"]}), '"A" is not NAME=value'),
        (spec_with({"mounts": {}}), '"mounts" is not a list'),
        (spec_with({"mounts": [{"containerPath": "/a"}]}), '"hostPath" is missing'),
        (spec_with({"deviceNodes": [NODE | {"type": "a"}]}), 'not "a"'),
        (spec_with({"deviceNodes": [NODE | {"permissions": "x"}]}), "permissions"),
        (spec_with({"hooks": [HOOK | {"hookName": "never"}]}), 'not "never"'),
        (spec_with({"intelRdt": {}}), '"intelRdt", which this release cannot apply'),
    ],
    ids=lambda value: str(value)[:24].replace("\0", ""),
)
def test_a_bad_spec_fails_the_create_and_the_log_says_why(host, spec, cause):
    host.spec.unlink()
    if spec is not None:
        host.spec.write_text(spec)
    before = host.config.read_bytes()
    result = host.create("--log", "log.json", "--log-format", "json")

    assert (result.returncode, result.stdout) == (1, "")
    assert host.config.read_bytes() == before
    entry = json.loads((host.root / "log.json").read_text())
    assert entry["level"] == "error"
    assert entry["msg"] == result.stderr.strip()
    assert cause in entry["msg"]
    assert str(host.spec) in entry["msg"]
    assert datetime.fromisoformat(entry["time"]).tzinfo


def test_a_text_log_is_appended_to(host):
    host.spec.unlink()
    (host.root / "log").write_text("earlier\n")
    host.create("--log=log")
    earlier, ours = (host.root / "log").read_text().splitlines()
    assert earlier == "earlier"
    assert ' level=error msg="kubexpu-runtime: cannot read the CDI spec' in ours


def test_the_wrapper_never_runs_itself(host):
    (host.root / "runc").symlink_to(native_path("kubexpu-runtime"))
    host.environment |= {"KUBEXPU_NEXT_RUNTIME": "runc", "PATH": f"{host.root}:{host.runc.parent}"}
    assert host.run("list").stdout == "list\n"

    host.environment["PATH"] = str(host.root)
    assert "there is no runc on PATH" in host.run("list").stderr

    host.environment["KUBEXPU_NEXT_RUNTIME"] = str(host.root / "runc")
    assert "is kubexpu-runtime itself" in host.run("list").stderr


def test_each_of_its_names_has_a_next_runtime_of_its_own(host):
    del host.environment["KUBEXPU_NEXT_RUNTIME"]
    host.environment["PATH"] = f"{host.root}:{host.runc.parent}"
    vendor = host.root / "nvidia-container-runtime"
    vendor.write_text('#!/bin/sh\necho nvidia; exec runc "$@"\n')
    vendor.chmod(0o755)
    (host.root / "next-runtime-nvidia").write_text(f"{vendor}\r\n")

    def through(name):
        (host.root / name).symlink_to(native_path("kubexpu-runtime"))
        return subprocess.check_output([name, "list"], env=host.environment, timeout=20).split()

    assert through("kubexpu-runtime-ascend") == [b"list"]
    assert through("kubexpu-runtime-nvidia") == [b"nvidia", b"list"]
    # The vendor's runtime now finds the wrapper again, and the two do not call each other for ever.
    (host.root / "next-runtime").write_text(str(vendor))
    assert through("runc") == [b"nvidia", b"list"]


CONTAINERD = {"annotations": {"io.kubernetes.cri.container-type": "container"}}
DOCKER = {"linux": {"cgroupsPath": "kubepods-besteffort-pod1.slice:docker:1"}}
ALL_GPUS, NO_GPUS = "NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_VISIBLE_DEVICES=void"
SERVICE = "KUBERNETES_SERVICE_HOST=10.0.0.1"


@pytest.mark.parametrize(
    ("engine", "before", "after"),
    [
        (CONTAINERD, [ALL_GPUS, "A=1"], ["A=1", NO_GPUS]),
        (DOCKER, [NO_GPUS, "NVIDIA_VISIBLE_DEVICES=0"], [NO_GPUS]),
        ({}, [SERVICE, ALL_GPUS], [SERVICE, NO_GPUS]),
        (CONTAINERD, ["CUDA_VERSION=9.0"], ["CUDA_VERSION=9.0", NO_GPUS]),
        (
            CONTAINERD,
            ["ASCEND_VISIBLE_DEVICES=0-7", "ASCEND_VNPU_SPECS=vir02"],
            ["ASCEND_VISIBLE_DEVICES=", "ASCEND_VNPU_SPECS="],
        ),
    ],
)
def test_a_pod_cannot_name_chips_to_a_vendors_runtime(host, engine, before, after):
    host.write_config(source="/data", process={"env": before}, **engine)
    assert host.edited()["process"]["env"] == after


def test_a_claim_still_names_its_own_chips(host):
    host.spec.write_text(spec_with({"env": ["ASCEND_VISIBLE_DEVICES=3"]}))
    host.write_config(process={"env": ["ASCEND_VISIBLE_DEVICES=0-7"]}, **CONTAINERD)
    assert host.edited()["process"]["env"] == ["ASCEND_VISIBLE_DEVICES=3"]


@pytest.mark.parametrize(
    ("engine", "process", "trusting"),
    [
        (CONTAINERD, {"env": [NO_GPUS, "CUDA_VERSION=12.4", "CUDA_VISIBLE_DEVICES=0"]}, False),
        (CONTAINERD, {"env": [ALL_GPUS], "capabilities": {"bounding": ["CAP_SYS_ADMIN"]}}, False),
        (CONTAINERD, {"env": [ALL_GPUS]}, True),
        ({"linux": {"cgroupsPath": "/docker/1"}}, {"env": [ALL_GPUS]}, False),
    ],
    ids=["names none", "privileged", "trusted by the operator", "no pod"],
)
def test_other_environments_pass_byte_for_byte(host, engine, process, trusting):
    if trusting:
        (host.root / "trust-environment").touch()
    host.write_config(source="/data", process=process, **engine)
    before = host.config.read_bytes()
    assert host.create().returncode == 0
    assert host.config.read_bytes() == before
