"""`setup runtime` on files in a private root. No engine runs here."""

import base64
import json
import os
import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubexpu.host.engines.finding import USUAL
from kubexpu.host.engines.reading import read_configuration
from kubexpu.host.setup.runtime.editing import edit_toml
from kubexpu.host.setup.runtime.wrapping import WRAPPER

CONFIG, DAEMON = USUAL["containerd"].config, USUAL["dockerd"].config
CRI = 'plugins."io.containerd.grpc.v1.cri"'
K3S = "/var/lib/rancher/k3s/agent/etc/containerd"
NVIDIA = "/usr/bin/nvidia-container-runtime"

COMMENTED = f"""# Managed by hand.
version = 2 # not 3

[{CRI}]
  sandbox_image = "mirror.example/pause:3.9"  # ours

[{CRI}.containerd]
  default_runtime_name = 'nvidia'

  # The GPUs.
  [{CRI}.containerd.runtimes.nvidia]
    runtime_type = "io.containerd.runc.v2"
    [{CRI}.containerd.runtimes.nvidia.options]
      BinaryName = "{NVIDIA}" # from the toolkit

[metrics]
  address = "127.0.0.1:1338"

[{CRI}.containerd.runtimes.kata]
  runtime_type = "io.containerd.kata.v2"

[{CRI}.registry.configs."mirror.example".auth]
  password = "hunter2"
"""


def in_effect(root, program="containerd", **changes):
    return read_configuration(root.host, replace(USUAL[program], **changes))


def binaries(configuration):
    return {name: handler.binary for name, handler in configuration.handlers.items()}


def with_kubelet(root, driver, socket="/run/containerd/containerd.sock"):
    settings = f"cgroupDriver: {driver}\ncontainerRuntimeEndpoint: unix://{socket}"
    root.write("/var/lib/kubelet/config.yaml", settings)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_wrapper_goes_in_front_and_everything_else_stays(root, line_end):
    original = COMMENTED.replace("\n", line_end)
    file = root.write(CONFIG, original, 0o640)
    root.write(NVIDIA, "")
    with_kubelet(root, "systemd")
    assert "hunter2" not in root.setup("runtime", "--yes")

    configuration = in_effect(root)
    assert binaries(configuration) == {
        "nvidia": f"{WRAPPER}-nvidia",
        "kata": None,
        "ascend": WRAPPER,
    }
    assert [each.systemd_cgroup for each in configuration.handlers.values()] == [True, None, True]
    assert (configuration.default, configuration.cdi) == ("nvidia", True)
    assert root.read("/etc/kubexpu/next-runtime-nvidia") == f"{NVIDIA}\n"
    assert os.access(root.host.locate(f"{WRAPPER}-nvidia"), os.X_OK)

    text = root.read(CONFIG)
    lines = iter(text.split(line_end))
    expected = COMMENTED.replace(NVIDIA, f"{WRAPPER}-nvidia").splitlines()
    assert all(line in lines for line in expected)
    assert f"{line_end}      SystemdCgroup = true{line_end}" in text
    assert root.read(f"{CONFIG}.kubexpu-1.bak") == original
    assert {each.stat().st_mode & 0o777 for each in file.parent.iterdir()} == {0o640}

    before = root.files()
    assert "Nothing to change" in root.setup("runtime", "--yes")
    assert root.files() == before
    root.setup("undo", "--yes")
    assert root.read(CONFIG) == original
    assert root.host.exists(f"{WRAPPER}-nvidia"), "running containers are stopped through it"


def test_undo_leaves_a_file_that_someone_has_changed_since(root):
    root.write(CONFIG, COMMENTED)
    root.setup("runtime", "--yes")
    root.write(CONFIG, later := root.read(CONFIG) + "# later\n")
    assert "changed by someone else" in root.setup("undo", "--yes")
    assert root.read(CONFIG) == later


def test_a_vendors_runtime_that_is_gone_gives_way_to_runc(root):
    root.write(CONFIG, COMMENTED)
    assert "does not exist" in root.setup("runtime", "--yes")
    assert binaries(in_effect(root))["nvidia"] == WRAPPER


def test_the_edit_goes_into_the_import_that_takes_effect_and_its_backup_does_not(root):
    root.write(CONFIG, 'imports = ["conf/*"]\n' + COMMENTED)
    root.write("/etc/containerd/conf/pause", f'version = 2\n[{CRI}]\nsandbox_image = "p"')
    assert "replaces it whole" in root.setup("runtime", "--config", root / CONFIG)
    assert binaries(in_effect(root)) == dict.fromkeys(("runc", "nvidia", "ascend"), WRAPPER)
    assert [path.name for path in (root / "/etc/containerd/conf").iterdir()] == ["pause"]


def test_the_legacy_shims_settings_move_to_where_the_present_one_reads_them(root):
    root.write(
        CONFIG,
        "[plugins.cri]\nsystemd_cgroup = true\n[plugins.cri.containerd]\nno_pivot = true\n"
        '[plugins.cri.containerd.default_runtime]\nruntime_root = "/run/r"\n'
        'runtime_type = "io.containerd.runtime.v1.linux"\nruntime_engine = "/opt/crun"\n',
    )
    root.setup("runtime", "--yes")
    cri = tomllib.loads(root.read(CONFIG))["plugins"]["cri"]
    assert (cri["systemd_cgroup"], cri["containerd"]["no_pivot"]) == (False, False)
    options = {"Root": "/run/r", "NoPivotRoot": True, "SystemdCgroup": True}
    assert cri["containerd"]["default_runtime"] == {
        "runtime_type": "io.containerd.runc.v2",
        "runtime_root": "",
        "runtime_engine": "",
        "options": options | {"BinaryName": f"{WRAPPER}-crun"},
    }
    assert "Nothing to change" in root.setup("runtime", "--yes")


def test_a_copy_is_edited_and_nothing_else(root, tmp_path):
    runc = f"[{CRI}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
    (copy := tmp_path / "copy.toml").write_text(COMMENTED + runc)
    (link := tmp_path / "link.toml").symlink_to(copy)
    assert "was a dry run" in root.setup("runtime", "--config", link, "--dry-run")
    assert copy.read_text() == COMMENTED + runc
    assert f"next-runtime-nvidia, holding {NVIDIA}" in root.setup("runtime", "--config", link)
    assert link.is_symlink()
    assert copy.read_text().count("SystemdCgroup = true") == 3
    assert root.files() == {}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.toml.tmpl", '# k3s\n{{ template "base" . }}\n', "line 2: this is a Go template"),
        ("config.toml.tmpl", '{{ template "base" . }}\n', "line 1: this is a Go template"),
        ("daemon.json", '{\n  // ours\n  "mtu": 1500\n}', "line 2: this is not JSON"),
        ("daemon.json", '{"default-runtime": "NVIDIA"}', "'NVIDIA' is none of those defined"),
        ("Cargo.toml", "[package]\n", "no configuration of containerd"),
    ],
)
def test_a_file_that_cannot_be_parsed_stays_untouched(root, name, text, message):
    file = root.write(f"{K3S}/{name}", text)
    assert message in root.setup("runtime", "--config", file, status=1)
    assert root.files() == {str(file): text.encode()}


def test_docker_gets_a_default_and_kubelets_cgroup_driver(root):
    old = {"exec-opts": ["a=b", "native.cgroupdriver=cgroupfs"], "labels": ["机房=甲"], "mtu": 1500}
    root.write(DAEMON, json.dumps(old, indent="\t", ensure_ascii=False))
    with_kubelet(root, "systemd", "/var/run/cri-dockerd.sock")
    root.setup("runtime", "--yes")
    assert json.loads(root.read(DAEMON)) == old | {
        "exec-opts": ["a=b", "native.cgroupdriver=systemd"],
        "default-runtime": "kubexpu",
        "runtimes": {name: {"path": WRAPPER} for name in ("kubexpu", "nvidia", "ascend")},
    }
    assert '\t"labels": [\n\t\t"机房=甲"' in root.read(DAEMON)
    assert "Nothing to change" in root.setup("runtime", "--yes")


def test_a_plan_shows_no_password_of_a_line_that_is_laid_out_anew(root):
    root.write(DAEMON, '{"proxies": {"https-proxy": "http://me:hunter2@proxy:3128"}}')
    for options in ([], ["--json"]):
        assert "hunter2" not in root.setup("runtime", "--dry-run", *options)
    root.setup("runtime", "--yes")
    assert "me:hunter2@" in root.read(DAEMON)


def test_added_handlers_run_the_runc_that_pods_run(root):
    root.write(
        CONFIG, f'version = 2\n[{CRI}.containerd.runtimes.runc.options]\nBinaryName = "/o/runc"'
    )
    root.setup("runtime", "--yes")
    assert set(binaries(in_effect(root)).values()) == {f"{WRAPPER}-runc"}
    assert root.read("/etc/kubexpu/next-runtime-runc") == "/o/runc\n"


def test_dockers_gvisor_and_its_escapes_are_left_alone(root):
    old = {"runtimes": {"g": {"path": "/usr/bin/runsc"}}, "default-runtime": "g", "x": "\ud800"}
    root.write(DAEMON, json.dumps(old))
    root.setup("runtime", "--yes")
    assert binaries(in_effect(root, "dockerd"))["g"] == "/usr/bin/runsc"
    assert json.loads(root.read(DAEMON))["x"] == old["x"]


def test_a_new_version_line_follows_no_header_that_is_commented_out(root):
    root.write(CONFIG, 'disabled_plugins = ["cri"]\n#[grpc]\n#  uid = 0\n')
    root.setup("runtime", "--yes")
    assert tomllib.loads(root.read(CONFIG).replace("#", ""))["version"] == 2


def test_a_node_that_has_not_joined_is_told_of_kubeadms_cgroups(root):
    root.write(CONFIG, "")
    assert "no kubelet yet" in root.setup("runtime", "--dry-run")
    assert "no kubelet yet" not in root.setup("runtime", "--yes", "--cgroup-driver=systemd")
    assert "no kubelet yet" not in root.setup("runtime")


@pytest.mark.parametrize(
    ("path", "head", "source"),
    [
        ("/var/snap/microk8s/7/args/containerd.toml", "", "args/containerd-template.toml:"),
        ("/etc/k0s/containerd.toml", "# k0s_managed=true\n", "/etc/k0s/containerd.d:"),
    ],
)
def test_a_file_that_its_distribution_would_overwrite_is_left(root, path, head, source):
    root.write(path, head + COMMENTED)
    root.write("/var/snap/microk8s/7/args/containerd-template.toml", "")
    root.process("containerd", "--config", path)
    refusal = root.setup("runtime", "--yes", status=1)
    assert source in refusal
    assert f'BinaryName = "{WRAPPER}"' in refusal
    assert (root.read(path), root.host.exists(WRAPPER)) == (head + COMMENTED, True)


@pytest.mark.parametrize("path", [f"{K3S}/config.toml.tmpl", "/opt/imported.toml"])
def test_any_file_that_an_engine_reads_brings_the_wrapper_that_it_names(root, path):
    root.write(f"{K3S}/config.toml", COMMENTED)
    root.write(CONFIG, 'version = 2\nimports = ["/opt/imported.toml"]')
    root.write("/opt/imported.toml", COMMENTED)
    root.setup("runtime", "--config", root.write(path, COMMENTED))
    assert WRAPPER in root.read(path)
    assert root.host.exists(WRAPPER)


def test_a_file_that_only_lies_near_an_engines_does_not_stand_for_it(root):
    root.write(CONFIG, COMMENTED)
    hosts = root.write("/etc/containerd/certs.d/docker.io/hosts.toml", 'server = "https://a"')
    assert "no configuration of containerd" in root.setup("runtime", "--config", hosts, status=1)
    assert root.read(CONFIG) == COMMENTED


def test_a_setting_that_dockerd_has_as_a_flag_is_not_repeated(root):
    root.process("dockerd", "--add-runtime", "other=/opt/other")
    assert "runs with --add-runtime" in root.setup("runtime", "--yes", status=1)
    assert not (root / DAEMON).exists()


def test_two_engines_keep_their_own_nvidia_runtimes(root):
    root.write(CONFIG, COMMENTED)
    root.write(DAEMON, '{"runtimes": {"nvidia": {"path": "/opt/nvidia-container-runtime"}}}')
    root.write(NVIDIA, "")
    root.write("/opt/nvidia-container-runtime", "")
    root.setup("runtime", "--yes")
    assert binaries(in_effect(root, "dockerd"))["nvidia"] == f"{WRAPPER}-nvidia-2"
    assert root.read("/etc/kubexpu/next-runtime-nvidia-2") == "/opt/nvidia-container-runtime\n"


def test_crio_is_edited_where_each_table_is_and_gets_a_drop_in_for_the_rest(root):
    root.write("/etc/crio/crio.conf", "# all defaults\n")
    packaged = root.write(
        "/etc/crio/crio.conf.d/10-crio.conf",
        '[crio.runtime]\ndefault_runtime = "crun"\n[crio.runtime.runtimes.crun]\n'
        'runtime_path = "/usr/libexec/crio/crun"\nmonitor_path = "/usr/libexec/crio/conmon"\n',
    )
    with_kubelet(root, "cgroupfs", "/var/run/crio/crio.sock")
    root.setup("runtime", "--yes")
    configuration = in_effect(root, "crio", version=(1, 33, 0))
    assert binaries(configuration) == dict.fromkeys(("crun", "nvidia", "ascend"), f"{WRAPPER}-crun")
    assert configuration.handlers["crun"].systemd_cgroup is False
    own = tomllib.loads(root.read("/etc/crio/crio.conf.d/99-kubexpu.conf"))["crio"]["runtime"]
    assert own["runtimes"]["nvidia"]["monitor_path"] == "/usr/libexec/crio/conmon"
    assert own["conmon_cgroup"] == "pod"
    assert len(list(packaged.parent.iterdir())) == 2
    assert "Nothing to change" in root.setup("runtime", "--yes")


def test_k3s_gets_a_template_and_its_generated_file_is_left(root):
    root.write(f"{K3S}/config.toml", COMMENTED)
    assert "hunter2" not in root.setup("runtime", "--yes")
    assert root.read(f"{K3S}/config.toml") == COMMENTED
    assert binaries(in_effect(root, config=f"{K3S}/config.toml.tmpl"))["ascend"] == WRAPPER
    assert (root / f"{K3S}/config.toml.tmpl").stat().st_mode & 0o077 == 0
    assert "Nothing to change" in root.setup("runtime", "--yes")

    root.write(f"{K3S}/config.toml.tmpl", '\n{{ template "base" . }}')
    (root / WRAPPER).unlink()
    refusal = root.setup("runtime", "--yes", status=1)
    assert "config.toml.tmpl, line 2" in refusal
    assert f'BinaryName = "{WRAPPER}"' in refusal
    assert root.host.exists(WRAPPER)


def test_a_k3s_that_imports_drop_ins_gets_one(root):
    generated = COMMENTED.replace("grpc.v1.cri", "cri.v1.runtime").replace("= 2", "= 3")
    root.write(f"{K3S}/config.toml", f'imports = ["{K3S}/config-v3.toml.d/*.toml"]\n{generated}')
    root.write(NVIDIA, "")
    root.setup("runtime", "--yes")
    nvidia = in_effect(root, config=f"{K3S}/config.toml").handlers["nvidia"]
    assert nvidia.binary == f"{WRAPPER}-nvidia"
    assert nvidia.file == f"{K3S}/config-v3.toml.d/99-kubexpu.toml"
    assert "Nothing to change" in root.setup("runtime", "--yes")


def test_pods_of_a_vendors_plugin_keep_their_cards_until_it_is_gone(root):
    root.write(CONFIG, "")
    plugin = root.write("/var/lib/kubelet/device-plugins/nvidia-gpu.sock", "")
    root.setup("runtime", "--yes")
    assert root.host.exists("/etc/kubexpu/trust-environment")
    plugin.rename(plugin.with_name("kubexpu-gpu.sock"))
    root.setup("runtime", "--yes")
    assert not root.host.exists("/etc/kubexpu/trust-environment")


def test_a_new_kubelet_follows_containerd_2_so_its_driver_stays(machine):
    machine.write(CONFIG, "version = 3")
    machine.program("containerd", "echo containerd v2.0.5")
    with_kubelet(machine, "systemd")
    for version, changes in (("1.34.0", False), ("1.30.0", True)):
        machine.program("kubelet", f"echo Kubernetes v{version}")
        assert ("SystemdCgroup = true" in machine.setup("runtime", "--dry-run")) == changes


def test_an_engine_that_does_not_come_back_gets_its_old_file(machine):
    machine.write(CONFIG, COMMENTED)
    machine.process("containerd")
    machine.program("systemctl", f"! grep -q kubexpu {CONFIG} || {{ echo Job failed; exit 1; }}")
    output = machine.setup("runtime", "--yes", "--restart-seconds=1", status=1)
    assert "Job failed\nThe old files are back, but it does not answer with them either" in output
    assert machine.read(CONFIG) == COMMENTED
    assert machine.calls("systemctl")[1:] == [
        "systemctl reset-failed containerd",
        "systemctl restart containerd",
    ]
    assert "Nothing to change" in machine.setup("undo")


def test_with_config_nothing_restarts_until_a_run_without_it(machine):
    machine.write(CONFIG, COMMENTED)
    machine.process("containerd")
    os.utime(machine.write(USUAL["containerd"].socket, ""), (1, 1))
    machine.setup("runtime", "--config", machine / CONFIG)
    assert machine.host.exists(WRAPPER)
    assert not machine.calls("systemctl")
    assert "systemctl restart containerd" in machine.setup("runtime", "--dry-run")


def test_unattended_it_passes_over_a_host_without_cards(root):
    root.write(CONFIG, "version = 2")
    before = root.files()
    assert "no NVIDIA GPU and no Ascend chip" in root.setup("runtime", "--unattended")
    assert root.files() == before
    root.card(0x10DE, 0x20B2, 0x030200)
    root.setup("runtime", "--unattended")
    assert WRAPPER in root.read(CONFIG)


def test_unattended_it_restarts_no_docker_that_would_stop_its_containers(root):
    root.card(0x10DE, 0x20B2, 0x030200)
    root.write(CONFIG, "version = 2")
    root.write(DAEMON, "{}")
    root.process("containerd")
    root.process("dockerd")
    with_kubelet(root, "cgroupfs", "/run/cri-dockerd.sock")
    before = root.files()
    assert "on the node" in root.setup("runtime", "--unattended", status=1)
    assert root.files() == before

    with_kubelet(root, "cgroupfs")
    plan = root.setup("runtime", "--unattended", "--dry-run")
    assert "systemctl restart containerd" in plan
    assert "systemctl restart docker" not in plan

    root.write(DAEMON, '{"live-restore": true}')
    assert "systemctl restart docker" in root.setup("runtime", "--unattended", "--dry-run")


def pair(keys, value):
    return f"{'.'.join(keys)} = {value}"


@st.composite
def layouts(draw):
    """One document in any mix of headers, dotted keys and braces."""
    blocks = []
    for name in draw(st.permutations(["x", "y", "z"])):
        keys = ["p", "c", name, "o", "k"]
        header, braces = draw(st.sampled_from([(3, 4), (3, 5), (4, 5)]))
        value = "1" if braces == 5 else "{ k = 1 }"
        indent = " " * draw(st.integers(0, 2))
        line = pair(keys[header:braces], value)
        blocks.append(f"# {name}\n[{'.'.join(keys[:header])}]\n{indent}{line} # on {name}")
        if draw(st.booleans()):
            blocks.append(f"[other-{name}]\nv = 1")
    return "\n".join(blocks)


@given(layouts(), st.sampled_from("xyn"), st.sampled_from(["k", "new"]))
def test_any_layout_keeps_its_comments_and_other_values(text, name, key):
    edited = edit_toml("f", text, {("p", "c", name, "o", key): 2, ("p", "flag"): True})
    expected = tomllib.loads(text)
    expected["p"]["flag"] = True
    expected["p"]["c"].setdefault(name, {"o": {}})["o"][key] = 2
    assert tomllib.loads(edited) == expected
    assert edited.count("#") == text.count("#")


def test_pods_that_a_vendors_plugin_has_left_behind_keep_their_variables(root):
    root.write(CONFIG, "")
    reply = base64.b64encode(b"\n\x1b\n\x16NVIDIA_VISIBLE_DEVICES\x12\x010").decode()
    checkpoint = {"Data": {"PodDeviceEntries": [{"PodUID": "old", "AllocResp": reply}]}}
    root.write(
        "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint", json.dumps(checkpoint)
    )
    hosts = root.write("/var/lib/kubelet/pods/old/etc-hosts", "")
    root.setup("runtime", "--yes")
    assert root.host.exists("/etc/kubexpu/trust-environment")
    hosts.unlink()
    hosts.parent.rmdir()
    root.setup("runtime", "--yes")
    assert not root.host.exists("/etc/kubexpu/trust-environment")
