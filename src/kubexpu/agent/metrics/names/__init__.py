"""One module for each set of metric names. Each has `write`, and the `GAUGES` of its vendors."""
