"""Servers with the built-in profiles' own rules, and chips drawn as text."""

import tomllib
from importlib import resources

import builders
import msgspec

from kubexpu.model.topology import Topology
from kubexpu.placement.load import NodeLoad

_PROFILE = tomllib.loads((resources.files("kubexpu.vendors.ascend") / "profile.toml").read_text())

HYBRID_MESH = Topology(
    links=(
        (),
        (150,),
        (130, 230),
        (230, 130, 250),
        (210, 10, 10, 10),
        (10, 210, 10, 10, 150),
        (10, 10, 110, 10, 130, 230),
        (10, 10, 10, 110, 230, 130, 250),
    )
)
"""A DGX-1's eight V100s."""


def topology_of(server):
    (row,) = (row for row in _PROFILE["server"] if row["name"] == server)
    return msgspec.convert(row.get("topology", {}), Topology)


def drawn(topology, picture, name="node"):
    """A chip is idle (`.`), held whole (`x`) or has a small slice (`s`). Spaces are for the eye."""
    marks = picture.replace(" ", "")
    tenants = {"x": builders.whole(), "s": builders.sliced()}
    pods = [
        builders.pod(tenants[mark], assignment={"main": (f"c{index}",)})
        for index, mark in enumerate(marks)
        if mark in tenants
    ]
    return NodeLoad(builders.node(name, len(marks), topology), pods)
