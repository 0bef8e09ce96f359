"""Chips, requests and assignments. No I/O."""
