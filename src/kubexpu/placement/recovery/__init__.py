"""What to do when a chip, a node or a member fails under a job."""
