"""A node whose exporter runs without a cluster."""
