"""Measures chips and their tenants, and serves the figures."""
