"""`kubexpu doctor`: finds the first broken layer between a card and a pod, and changes nothing."""
