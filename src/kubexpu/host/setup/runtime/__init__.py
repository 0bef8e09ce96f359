"""`kubexpu setup runtime`: puts kubexpu-runtime in front of an engine's runtimes."""
