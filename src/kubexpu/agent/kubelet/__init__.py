"""Kubelet's interfaces: the device plugin API, its checkpoint and PodResources."""
