"""The parts of the benchmark of gangs."""
