"""Reading MIG layouts, and bringing simulated GPUs to them."""

import itertools
from collections import Counter

import pytest
from simcard.rig import Host, background, isolated
from simcard.runtimes import Cuda

from kubexpu.agent.mig.cutting import complete, cut_anew
from kubexpu.agent.mig.layouts import LayoutError, Layouts, Wish
from kubexpu.sandbox import cards
from kubexpu.vendors.discovery import find_drivers
from kubexpu.vendors.partitioning import InUseError

A100, A30 = 0x20B210DE, 0x20B710DE
OWN = """\
version: v1
mig-configs:
  lab:
    - devices: [0, 1]
      mig-enabled: true
      mig-devices: {"3g.40gb": 1, "1g.10gb": 4}
    - device-filter: ["0x20B710DE"]
      devices: all
      mig-enabled: false
"""


class Gpu:
    def __init__(self, directory, model="a100"):
        self.host = Host(directory, model)
        (self.driver,) = find_drivers(self.host.root)
        self.chip = self.driver.inventory.chips[0]

    def apply(self, layout):
        wish = Layouts({"own": OWN.encode()}).wishes(layout, {0: A100})[0]
        if not complete(self.driver, self.chip, wish):
            cut_anew(self.driver, self.chip, wish)
        assert complete(self.driver, self.chip, wish)

    def account(self):
        return cards.accounts(self.host.state)[0]

    def instances(self):
        return Counter(each.template for each in self.account().partitions if each.uuids)


@pytest.mark.parametrize(
    "content",
    [
        OWN.encode(),
        OWN.replace("\n", "\r\n").encode("utf-8-sig"),
        OWN.encode("utf-16"),
        OWN.replace('["0x20B710DE"]', "0x20B710DE").encode(),
    ],
)
def test_the_last_entry_that_covers_a_gpu_counts(content):
    wishes = Layouts({"own": content}).wishes("lab", {0: A100, 1: A30, 2: A100})
    assert wishes == {0: Wish(counts={"3g.40gb": 1, "1g.10gb": 4}), 1: Wish(enabled=False)}


def test_an_operators_layout_replaces_a_well_known_one():
    layouts = Layouts({"own": OWN.replace("lab", "all-balanced").encode()})
    assert layouts.wishes("all-balanced", {0: A100})[0].counts["1g.10gb"] == 4


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("v1", "v2", "own, line 1: Invalid enum value 'v2'"),
        ("mig-devices", "mig-device", "line 3: the layout lab: .* unknown field `mig-device`"),
        ("true", "false", "has mig-devices, and mig-enabled is false"),
        (": 4}", ": -4}", "line 3: the layout lab: Expected `int` >= 0"),
        ('"1g.10gb"', '"3g.40gb"', "line 6: the key '3g.40gb' is given twice"),
        ("  lab", "\tlab", "line 3: .* tab"),
        ("false\n", f"false\n---\n{OWN}", "line 13: the layout lab is given twice"),
        ("[0, 1]", "[9]", "match none of this node's GPUs"),
        ("lab", "labs", "no such layout; write one of all-disabled, .*, labs"),
    ],
)
def test_a_wrong_file_is_refused_with_its_place(old, new, cause):
    with pytest.raises(LayoutError, match=cause):
        Layouts({"own": OWN.replace(old, new).encode()}).wishes("lab", {0: A100})


@isolated
def test_each_layout_follows_any_other(tmp_path):
    gpu = Gpu(tmp_path)
    layouts = {
        "all-1g.10gb": {"1g.10gb": 7},
        "all-1g.10gb.me": {"1g.10gb+me": 1},
        "all-1g.20gb": {"1g.20gb": 4},
        "all-7g.80gb": {"7g.80gb": 1},
        "all-balanced": {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1},
        "lab": {"3g.40gb": 1, "1g.10gb": 4},
        "all-enabled": {},
        "all-disabled": {},
    }
    for pair in itertools.permutations(layouts, 2):
        for layout in pair:
            gpu.apply(layout)
        assert gpu.instances() == layouts[pair[1]]
    assert gpu.account().mig_mode
    gpu.apply("all-disabled")
    assert not gpu.account().mig_mode


@isolated
def test_a_layout_that_cannot_be_had_changes_nothing(tmp_path):
    gpu = Gpu(tmp_path)
    for before in ("all-disabled", "all-balanced"):
        gpu.apply(before)
        account = gpu.account()
        with pytest.raises(LayoutError, match=r"no profile 1g\.5gb, only 1g\.10gb, "):
            gpu.apply("all-1g.5gb")
        for counts in ({"4g.40gb": 1, "2g.20gb": 2}, {"1g.10gb+me": 2}, {"1g.10gb": 10**12}):
            with pytest.raises(LayoutError, match="one GPU cannot hold"):
                cut_anew(gpu.driver, gpu.chip, Wish(counts=counts))
        assert gpu.account().partitions == account.partitions
        assert gpu.account().mig_mode == account.mig_mode


@isolated
def test_a_gpu_without_mig_can_only_be_disabled(tmp_path):
    gpu = Gpu(tmp_path, "v100")
    gpu.apply("all-disabled")
    with pytest.raises(LayoutError, match="has no MIG"):
        gpu.apply("all-balanced")


@isolated
def test_one_process_keeps_every_instance_of_its_gpu(tmp_path):
    gpu = Gpu(tmp_path)
    gpu.apply("all-balanced")
    before = gpu.instances()
    with background(lambda: Cuda(gpu.host) and None), pytest.raises(InUseError):
        gpu.apply("all-1g.10gb")
    assert gpu.instances() == before


@pytest.mark.parametrize(
    "left",
    ["-cgi 3g.40gb:4 -C", "-cgi 3g.40gb:4", "-cgi 1g.10gb:3,1g.10gb:4 -C", "-cgi 4g.40gb -C"],
)
@isolated
def test_whatever_a_dead_agent_left_is_finished(tmp_path, left):
    gpu = Gpu(tmp_path)
    gpu.apply("all-enabled")
    gpu.host.output("nvidia-smi", "mig", *left.split())
    gpu.apply("all-balanced")
    assert gpu.instances() == {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}
    assert len(gpu.account().partitions) == 4


@isolated
def test_after_a_reboot_the_same_instances_return_without_an_idle_gpu(tmp_path):
    gpu = Gpu(tmp_path)
    gpu.apply("all-balanced")
    before = [each.uuids for each in gpu.account().partitions]
    cards.reboot(gpu.host.state)
    assert complete(gpu.driver, gpu.chip, Wish(balanced=True))
    assert [each.uuids for each in gpu.account().partitions] == before
