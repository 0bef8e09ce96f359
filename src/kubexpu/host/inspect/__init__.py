"""`kubexpu inspect`: reads what the vendors' tools print, as people paste it."""
