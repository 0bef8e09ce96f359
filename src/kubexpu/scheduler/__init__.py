"""The scheduler and its admission webhook."""
