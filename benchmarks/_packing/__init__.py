"""The parts of `scripts/bench packing`."""
