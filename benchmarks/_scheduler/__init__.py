"""The parts of `scripts/bench scheduler`."""
