"""Judges a sandbox from outside. Nothing here may import kubexpu, whose faults it would share."""
