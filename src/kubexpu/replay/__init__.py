"""Offers a trace's pods to the scheduler's placement code, with no cluster."""
