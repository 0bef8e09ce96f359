"""Container engines and kubelet as they are really configured on a host. Nothing here writes."""
