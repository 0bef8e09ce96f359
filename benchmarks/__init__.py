"""Each module is one benchmark, run by `scripts/bench NAME`."""
