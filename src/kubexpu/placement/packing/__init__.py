"""Which of the nodes and chips with room wastes least. docs/packing.md gives the reasoning."""

from kubexpu.placement.packing.packer import Packer

__all__ = ["Packer"]
