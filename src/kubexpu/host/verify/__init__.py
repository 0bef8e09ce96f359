"""`kubexpu verify`: proves with workloads that cards are served, on this host or in a cluster."""
