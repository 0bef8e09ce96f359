"""Profiles applied to simulated servers, with no API server."""

import json
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from kubexpu.sandbox import cards

SERVER = 'format = 1\n[[server]]\nname = "ours"\nlabels = { "example.com/chip" = "$chip_name" }\n'
FAMILY = 'format = 1\n[[family]]\nname = "x"\nresource = "huawei.com/{}"\nreserve_mib = {}\n'
TEMPLATE = 'format = 1\n[[template]]\nname = "{}"\nsuffix = "s"\nai_cores = {}\n'


@pytest.fixture
def agent(tmp_path):
    """One life of an agent: its state at the start, and after each ConfigMap."""

    def agent(model, *config_maps, in_use=False):
        root = tmp_path / "root"
        cards.install(cards.server(model), root, tmp_path / "cards", seed="", plain=True)
        script = Path(__file__).with_name("keep_profiles.py")
        steps = json.dumps([(each, in_use) for each in config_maps]).encode()
        command = [sys.executable, script, root, tmp_path / "state"]
        return json.loads(subprocess.check_output(command, input=steps))

    return agent


def template_names(state):
    return [template["name"] for template in state["inventory"]["templates"]]


@pytest.mark.parametrize(("model", "key"), [("910b", "ascend.toml"), ("v100", "nvidia.toml")])
def test_the_last_good_profile_outlasts_a_bad_one_and_a_restart_but_not_its_key(agent, model, key):
    start, good, same, bad = agent(model, {key: SERVER}, {key: SERVER}, {key: SERVER + "x = 1"})
    assert good["inventory"]["server"] == "ours"
    assert "example.com/chip" in good["labels"]
    assert same["told"] == ""
    assert f"BadProfile: The key {key} of the ConfigMap kubexpu/kubexpu-profiles" in bad["told"]
    assert "line 5: server.x" in bad["told"]
    assert bad["inventory"] == good["inventory"]

    restarted, emptied, removed = agent(model, {key: ""}, {})
    assert "BadProfile" in emptied["told"]
    assert (restarted["inventory"], restarted["labels"]) == (good["inventory"], good["labels"])
    assert (removed["inventory"], removed["labels"]) == (start["inventory"], start["labels"])
    assert agent(model) == [start]


def test_chips_in_use_are_not_renamed_even_by_a_restart(agent):
    renaming = {"ascend.toml": FAMILY.format("npu", 0)}
    start, waiting = agent("910b", renaming, in_use=True)
    assert "ProfileWaiting" in waiting["told"]
    restarted, renamed = agent("910b", renaming)
    assert start["inventory"] == waiting["inventory"] == restarted["inventory"]
    assert renamed["inventory"]["chips"][3]["id"] == "npu-3"


def test_a_reserve_may_change_under_pods_but_not_swallow_the_chip(agent):
    steps = ({"ascend.toml": FAMILY.format("Ascend910", mib)} for mib in (1024, 65536))
    _, smaller, absurd = agent("910b", *steps, in_use=True)
    assert smaller["inventory"]["chips"][0]["memory_mib"] == 63 * 1024
    assert "line 5: family.reserve_mib: Ascend910-0 reports 65536 MiB" in absurd["told"]
    assert absurd["inventory"] == smaller["inventory"]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("310", []),
        ("a100", []),
        ("910", ["vir02", "vir04", "vir08", "vir16"]),
        ("910b", ["vir05_1c_16g", "vir10_3c_32g"]),
        ("910b-box16", ["vir03_1c_8g", "vir06_1c_16g", "vir12_3c_32g"]),
        ("910c", ["vir06_1c_16g", "vir12_3c_32g"]),
    ],
)
def test_each_chip_has_its_own_templates(agent, model, names):
    assert template_names(agent(model)[0]) == names


def test_a_template_is_added_or_replaced_if_the_chip_can_hold_it(agent):
    rows = (("vir02", 2), ("vir05_1c_16g", 4), ("vir99", 99))
    _, added, replaced, huge = agent("910b", *({"ascend.toml": TEMPLATE.format(*r)} for r in rows))
    assert template_names(added) == ["vir02", "vir05_1c_16g", "vir10_3c_32g"]
    assert [each["ai_cores"] for each in replaced["inventory"]["templates"]] == [4, 10]
    assert "line 5: template.ai_cores: Ascend910-0 has only 20" in huge["told"]


def test_a_misnamed_key_is_pointed_out_and_another_vendors_is_not_read(agent):
    _, after = agent("910b", {"ascend.yaml": SERVER, "nvidia.toml": "["})
    assert after["told"] == (
        "BadProfile: The key ascend.yaml of the ConfigMap kubexpu/kubexpu-profiles is ignored; "
        "write nvidia.toml or ascend.toml."
    )


@pytest.mark.timeout(60)
def test_an_agent_that_starts_without_the_api_server_has_the_last_good_profile(agent, tmp_path):
    agent("910b", {"ascend.toml": SERVER})
    script = textwrap.dedent("""
        import asyncio, logging, pathlib
        from kubexpu.agent.service import Settings, serve

        logging.basicConfig(level=logging.INFO)
        here = pathlib.Path.cwd()
        paths = {name: here / name for name in ("kubeconfig", "cdi_dir")}
        paths["kubelet_dir"] = pathlib.Path("kubelet")  # A socket's path must be short.
        options = dict(node="n", cce_names=False, slices_per_card=20, driver_files=(), **paths)
        asyncio.run(serve(Settings(host_root=here / "root", state_dir=here / "state", **options)))
    """)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        kubeconfig = {
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "x"}}],
            "clusters": [{"name": "x", "cluster": {"server": server}}],
            "users": [],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        command = [sys.executable, "-c", script]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            log = ""
            while f"no answer from {server}" not in log and (line := process.stderr.readline()):
                log += line
            is_serving = process.poll() is None
            process.kill()
    assert is_serving, log
    assert "the server's profile is ours" in log
    assert (tmp_path / "state/profiles/ascend.toml").read_text() == SERVER
