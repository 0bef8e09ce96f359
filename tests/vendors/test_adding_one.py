"""Follows docs/contributing/vendors.md in a copy of the source."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from kubexpu.limiter import LIBRARY_NAME, CardLimit, write_slice

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/contributing/vendors.md").read_text()

USE = """
import json, pathlib, sys
from kubexpu.agent.resources import advertised_devices
from kubexpu.model.cluster import Node, NodeReport, Pod
from kubexpu.model.dialects import vet
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.nodes import Placement, place
from kubexpu.vendors.discovery import find_drivers
from msgspec.structs import replace

(driver,) = find_drivers(pathlib.Path(sys.argv[1]))
offered = {name: len(ids) for name, ids in advertised_devices([driver.inventory]).items()}
report = NodeReport(inventories=(driver.inventory,))
load = NodeLoad(Node(name="node", allocatable={"pods": 9, **offered}, report=report))
answers = []
for number, limits in enumerate(json.loads(sys.argv[2])):
    spec = {"containers": [{"name": "main", "resources": {"limits": limits}}]}
    pod = Pod(uid=str(number), name=str(number), requests=vet({}, spec))
    if isinstance(found := place(pod, [load]), Placement):
        load = load.plus(replace(pod, node=found.node, assignment=found.assignment))
        answers.append(found.assignment["main"])
    else:
        answers.append(None)
print(json.dumps([offered, answers]))
"""

LIBACME = """
#include <stdlib.h>
int acmeMalloc(int chip, void **out, size_t size) { return !(*out = malloc(size)); }
int acmeFree(void *pointer) { free(pointer); return 0; }
"""
TENANT = """
from ctypes import CDLL, byref, c_size_t, c_void_p
acme, held, size = CDLL("libacme.so"), c_void_p(), c_size_t(40 << 20)
take = lambda chip: acme.acmeMalloc(chip, byref(held), size)
print(take(0), take(1), take(1), acme.acmeFree(held), take(1))
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    tree = tmp_path_factory.mktemp("tree")
    for part in ("src", "native/limiter"):
        shutil.copytree(REPOSITORY / part, tree / part)
    for path, text in re.findall(r"```\w+\n(?:#|//) (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (tree / path).parent.mkdir(exist_ok=True)
        (tree / path).write_text(text)
    for name, anchor, line in re.findall(r"^\| `(\S+\.py)` \| `(.+)` \| `(.+)` \|$", PAGE, re.M):
        file = tree / "src/kubexpu/model" / name
        before, after = file.read_text().split(f"{anchor}\n")
        file.write_text(f"{before}{anchor}\n    {line}\n{after}")
    return tree


def test_its_chips_are_found_requested_and_placed_by_their_wiring(tree, tmp_path, put):
    for n in range(4):
        put(f"/sys/class/acme/acme{n}/facts", f"index={n}\nserial=S{n}\nmodel=A1\nmemory_mib=1000")
    piece = {"acme.example/slices": 1, "acme.example/mib": 600, "acme.example/cores": 10}
    pods = [{"acme.example/chip": 3}, piece, {"acme.example/chip": 2}, piece, piece]
    # Without `site`, the editable install cannot send imports back to the checkout.
    paths = f"{tree / 'src'}:{sysconfig.get_path('platlib')}"
    command = [sys.executable, "-S", "-c", USE, tmp_path, json.dumps(pods)]
    offered, placed = json.loads(subprocess.check_output(command, env={"PYTHONPATH": paths}))
    assert offered == {"acme.example/chip": 4, "acme.example/slices": 80}
    assert placed == [None, ["acme-0"], ["acme-2", "acme-3"], ["acme-1"], None]


def test_its_front_holds_a_process_to_its_slice(tree, tmp_path):
    limiter = tree / "native/limiter"
    build = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{limiter}", "-o"]
    sources = [*limiter.glob("core/*.c"), *limiter.glob("acme/*.c")]
    subprocess.run([*build, tmp_path / LIBRARY_NAME, *sources], check=True)
    subprocess.run(
        [*build, tmp_path / "libacme.so", "-xc", "-"], input=LIBACME, text=True, check=True
    )
    write_slice(tmp_path, "acme", [CardLimit(uuid="S1", index=1, memory_mib=64, core_percent=100)])
    environment = {"LD_PRELOAD": tmp_path / LIBRARY_NAME, "LD_LIBRARY_PATH": tmp_path}
    codes = subprocess.check_output([sys.executable, "-IS", "-c", TENANT], env=environment)
    assert codes.split() == [b"3", b"0", b"2", b"0", b"0"]


def test_every_path_on_the_page_exists():
    table = PAGE.partition("\n## What else names a vendor")[2]
    paths = re.findall(r"`(\w+/[\w/.]+)`", table)
    assert len(paths) > 15
    places = (REPOSITORY, REPOSITORY / "src/kubexpu")
    assert [path for path in paths if not any((each / path).exists() for each in places)] == []
