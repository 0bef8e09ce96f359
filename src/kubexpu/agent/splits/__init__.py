"""Hard splits on this node: the partitions that exist, and the vNPUs made on demand."""
