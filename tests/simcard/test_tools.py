import re

import pytest
from simcard.rig import GIB, HOUR, background, wait_until
from simcard.runtimes import Cann, Cuda, allocate

from kubexpu.sandbox import cards


def columns(line):
    """Where the words of a table's line start, and its bars and rules."""
    return [
        (word.start(), word[0] if word[0][0] in "+|" else "")
        for word in re.finditer(r"\||[^\s/|]+|/", line)
    ]


def matrix(text, size):
    return [line.split()[1 : size + 1] for line in text.splitlines()[1 : size + 1]]


def test_a_pod_with_one_910c_card_sees_the_real_table(make_host, shared):
    host = make_host("910c")
    host.keep_nodes("davinci0", "davinci1")
    real = (shared / "samples/npu-smi/910c-a3-v25.2.3-inside-pod.txt").read_text()
    sensors = re.compile(r"(?<=OK            \| )(\d{3}\.\d|-    )       \d\d")
    assert sensors.sub("", host.output("npu-smi", "info")) == sensors.sub("", real)


@pytest.mark.parametrize(
    ("model", "sample", "lines"),
    [
        ("310", "310-v21.0.3.1-developer-kit", 8),
        ("310p", "310p-duo-v25.3.rc1-sparse-card-ids", 33),
        ("910", "910prob-v24.1.0-8-cards-ddr-and-hbm", 37),
        ("910b", "910b2-v25.2.0-8-cards-with-processes", 33),
        ("910c", "910c-a3-v25.2.0-16-chips-busy", 57),
    ],
)
def test_each_family_has_its_real_layout(make_host, shared, model, sample, lines):
    real = (shared / f"samples/npu-smi/{sample}.txt").read_text().splitlines()[:lines]
    ours = make_host(model).output("npu-smi", "info").splitlines()[:lines]
    assert list(map(columns, ours)) == list(map(columns, real))


@pytest.mark.parametrize(
    ("model", "command", "sample", "size"),
    [
        ("910b", "npu-smi info -t topo", "npu-smi/topo-910b1-hccs-full-mesh", 8),
        ("910b-box16", "npu-smi info -t topo", "npu-smi/topo-a2-box16-two-hccs-groups", 16),
        ("910c", "npu-smi info -t topo", "npu-smi/topo-a3-sio-and-hccs-switch", 8),
        ("v100", "nvidia-smi topo -m", "nvidia-topo/dgx1-hybrid-mesh-8-v100", 8),
    ],
)
def test_links_are_those_of_the_real_server(make_host, shared, model, command, sample, size):
    real = (shared / f"samples/{sample}.txt").read_text()
    assert matrix(make_host(model).output(*command.split()), size) == matrix(real, size)


def test_the_mapping_is_the_real_one(make_host, shared):
    real = (shared / "samples/npu-smi/mapping-910a-8-cards.txt").read_text()
    assert make_host("910").output("npu-smi", "info", "-m").splitlines() == real.splitlines()


def test_one_chip_of_a_310_card_is_listed_alone(make_host):
    host = make_host("310")
    host.keep_nodes("davinci6")
    assert re.findall(r"^\| (\d+) +(\d+) ", host.output("npu-smi", "info"), re.M) == [
        ("5", "310"),
        ("2", "0"),
    ]
    assert re.findall(r": (\d+)", host.output("npu-smi", "info", "-l")) == ["1", "5", "1"]


def test_npu_smi_shows_a_tenant_and_a_fault(make_host):
    host = make_host("910b")
    cards.inject_fault(host.state, 1, "80E18005")
    with background(lambda: allocate(Cann(host), GIB)) as (pid, _):
        table = host.output("npu-smi", "info")
    assert re.search(rf"\| 0 +0 +\| {pid} +\| \S+ +\| 1140 ", table)
    assert "4501 / 65536" in table
    assert re.search(r"\| 1 +910B3 +\| Critical", table)


def test_npu_smi_needs_the_drivers_directories(make_host):
    result = make_host("910b").run("npu-smi", "info", env={})
    assert "error while loading shared libraries: libc_sec.so" in result.stderr


def test_sharing_is_set_only_after_a_yes(make_host):
    host = make_host("310p")
    command = ("npu-smi", "set", "-t", "device-share", "-i", "96", "-c", "1", "-d", "1")
    assert host.run(*command).returncode == 200
    assert not any(chip.share_enabled for chip in cards.accounts(host.state))
    assert host.run(*command, input="Y\n").returncode == 0
    assert [chip.index for chip in cards.accounts(host.state) if chip.share_enabled] == [3]
    shown = host.output("npu-smi", "info", "-t", "device-share", "-i", "96")
    assert re.findall("True|False", shown) == ["False", "True"]


def test_hccn_tool_agrees_with_hccn_conf(make_host):
    host = make_host("910b")
    address = re.match(r"ipaddr:(\S+)", host.output("hccn_tool", "-i", "3", "-ip", "-g"))[1]
    assert f"address_3={address}\n" in (host.root / "etc/hccn.conf").read_text()
    cards.inject_fault(host.state, 3, "81078603")
    assert host.output("hccn_tool", "-i", "3", "-link", "-g") == "link status: DOWN\n"


def test_nvidia_smi_shows_a_busy_tenant(make_host):
    host = make_host("a100")
    query = ("nvidia-smi", "-i", "0", "--query-gpu=memory.used,utilization.gpu,fan.speed")
    with background(lambda: Cuda(host).launch(HOUR)) as (pid, _):
        wait_until(lambda: "100" in host.output(*query, "--format=csv"))
        assert host.output(*query, "--format=csv").splitlines() == [
            "memory.used [MiB], utilization.gpu [%], fan.speed [%]",
            "414 MiB, 100 %, [N/A]",
        ]
        assert host.output(*query, "--format=csv,noheader,nounits") == "414, 100, [N/A]\n"
        table = host.output("nvidia-smi")
    assert "|     414MiB /  81920MiB |    100%      Default |" in table
    assert re.search(rf" {pid} +C .* 414MiB \|", table)
    assert {len(line) for line in table.splitlines()[1:] if line} == {91}


def test_nvidia_smi_lists_what_the_container_has(make_host):
    host = make_host("2080ti")
    host.keep_nodes("nvidia3")
    uuid = cards.accounts(host.state)[2].uuid
    assert host.output("nvidia-smi", "-L") == f"GPU 0: NVIDIA GeForce RTX 2080 Ti (UUID: {uuid})\n"


@pytest.mark.parametrize(
    ("model", "command", "status", "message"),
    [
        ("a100", "nvidia-smi --query-gpu=colour --format=csv", 2, '"colour" is not a valid field'),
        ("a100", "nvidia-smi --query-gpu=name", 2, "needs --format=csv"),
        ("a100", "nvidia-smi -i 8", 6, "No devices were found"),
        ("a100", "nvidia-smi dmon", 2, "has these commands"),
        ("310p", "npu-smi info -t device-share -i 1", 2, "no such card"),
        ("310p", "npu-smi info -t topo", 1, "does not support"),
        ("310p", "npu-smi", 2, "has these commands"),
    ],
)
def test_wrong_use_is_explained(make_host, model, command, status, message):
    result = make_host(model).run(*command.split())
    assert result.returncode == status
    assert message in result.stdout + result.stderr
