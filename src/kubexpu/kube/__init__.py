"""Kubernetes API access, and Kubernetes objects read into the model."""
