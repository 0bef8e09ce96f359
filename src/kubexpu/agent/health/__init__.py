"""Watches each chip, and decides whether it may serve."""
