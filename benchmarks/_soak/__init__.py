"""The parts of `scripts/bench soak`. docs/contributing/soak.md describes the method."""
