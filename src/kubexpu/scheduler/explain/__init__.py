"""`kubexpu explain`: the scheduler's own planner, run on a snapshot."""
