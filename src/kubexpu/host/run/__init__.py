"""`kubexpu run`: one command in a slice of this host's cards."""
