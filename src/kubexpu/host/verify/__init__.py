"""`kubexpu verify --local`: proves with a workload that slices hold on this host."""
