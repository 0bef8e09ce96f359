"""Thin commands and their output."""
