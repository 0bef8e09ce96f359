"""MIG on this node: the layout that its label declares, and the labels that tell of it."""
