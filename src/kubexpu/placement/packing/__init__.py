"""Which of the nodes and chips with room wastes least: see docs/architecture/packing.md."""

from kubexpu.placement.packing.packer import Packer

__all__ = ["Packer"]
