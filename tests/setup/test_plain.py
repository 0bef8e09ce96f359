"""How kubexpu-runtime and its helper pick cards for a container outside any pod."""

import json
import subprocess

import pytest

from kubexpu.agent.plain import choose
from kubexpu.errors import KubexpuError
from kubexpu.model.chips import Chip
from kubexpu.native import native_path

CHIPS = [
    Chip(id=f"Ascend910-{n}", index=n, uuid=f"U{n}", model="", memory_mib=1) for n in (0, 1, 4)
]
SPEC = {"cdiVersion": "0.5.0", "devices": [{"containerEdits": {"env": ["GIVEN=yes"]}}]}
WRITES_SPEC = f"echo '{json.dumps(SPEC)}' > $1"
BOTH = ["NVIDIA_VISIBLE_DEVICES=all", "ASCEND_VISIBLE_DEVICES=0,1"]


@pytest.mark.parametrize(
    ("value", "indexes"),
    [("all", [0, 1, 4]), ("none", []), ("4, 0-1,0", [0, 1, 4]), ("Ascend910-4,U1", [1, 4])],
)
def test_chips_are_named_as_the_vendors_runtimes_take_them(value, indexes):
    assert [chip.index for chip in choose(CHIPS, "V", value)] == indexes


@pytest.mark.parametrize("value", ["2", "0-4", "1-0", "GPU-x", "9" * 5000], ids=lambda v: v[:5])
def test_an_unknown_chip_is_refused(value):
    with pytest.raises(KubexpuError, match="this host's chips are 0, 1, 4"):
        choose(CHIPS, "V", value)


def create(root, env, helper=WRITES_SPEC, behind="runc", **sections):
    """What the helper was asked, the config afterwards, and the wrapper's complaint."""
    asked = root.write("/asked", "")
    root.write("/plain-cards", f'#!/bin/sh\necho "$2 $3" > {asked}\n{helper}', 0o755)
    root.write("/next-runtime", str(root.write(f"/{behind}", "#!/bin/sh\n", 0o755)))
    config = root.write("/config.json", json.dumps({"process": {"env": env}, **sections}))
    result = subprocess.run(
        [native_path("kubexpu-runtime"), "create", "--bundle", root.directory, "id"],
        env={"KUBEXPU_SETTINGS_DIR": str(root.directory)},
        capture_output=True,
        text=True,
    )
    assert (result.stdout, bool(result.returncode)) == ("", bool(result.stderr))
    return asked.read_text().split(), json.loads(config.read_text()), result.stderr


def test_the_helpers_spec_is_applied_and_the_stand_in_hook_dropped(root):
    hooks = {"prestart": [{"path": "/usr/local/bin/nvidia-container-runtime-hook"}, {"path": "/a"}]}
    asked, config, _ = create(root, ["NVIDIA_VISIBLE_DEVICES=3", *BOTH], hooks=hooks)
    assert asked == BOTH
    assert config["process"]["env"][-1] == "GIVEN=yes"
    assert config["hooks"] == {"prestart": [{"path": "/a"}]}


def test_a_vendors_own_runtime_or_hook_keeps_its_variable(root):
    assert create(root, BOTH, behind="nvidia-container-runtime")[0] == BOTH[1:]
    assert create(root, BOTH, behind="ascend-docker-runtime")[0] == BOTH[:1]
    hooks = {"prestart": [{"path": "/usr/bin/nvidia-container-runtime-hook"}]}
    assert create(root, BOTH, hooks=hooks)[0] == BOTH[1:]


def test_no_pod_gets_cards_this_way_even_where_its_environment_is_trusted(root):
    root.write("/trust-environment", "")
    assert create(root, BOTH, annotations={"io.kubernetes.cri.sandbox-id": "a"})[0] == []
    assert create(root, ["NVIDIA_VISIBLE_DEVICES=void", "ASCEND_VISIBLE_DEVICES="])[0] == []


def test_the_helpers_last_line_is_the_reason_for_a_failure(root):
    *_, complaint = create(root, BOTH, helper="echo noise; echo no chip 9 >&2; exit 1")
    assert complaint == "kubexpu-runtime: cannot give the container its cards: no chip 9\n"
