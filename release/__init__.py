"""Builds what is handed to clusters: the container image and the offline archive."""
