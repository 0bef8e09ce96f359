"""What `scripts/generate` runs: it lists the public surface, and writes the reference from it."""
