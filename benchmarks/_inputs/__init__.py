"""What `scripts/bench inputs` and the tests of limits share."""
