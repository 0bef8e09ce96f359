"""Commands that set up, examine and use a host. `doctor` and `verify` also visit a cluster."""
