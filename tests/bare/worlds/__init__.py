"""Seeded random clusters and pods, as the API server takes them."""
