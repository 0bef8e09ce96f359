"""One view of the cluster, which `kubexpu top` prints and `kubexpu dashboard` draws."""
