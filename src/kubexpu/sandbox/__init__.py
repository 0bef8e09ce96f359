"""A real local cluster on simulated cards."""
