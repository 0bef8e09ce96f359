"""Commands that work on one host, with no cluster."""
