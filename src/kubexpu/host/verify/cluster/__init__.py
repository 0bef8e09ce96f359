"""`kubexpu verify` on a cluster: a whole card, a gang and a slice on each chosen node."""
