"""`kubexpu setup`: plans the changes that a node needs, makes them, and takes them back."""
