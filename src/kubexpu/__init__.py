"""NVIDIA GPUs and Huawei Ascend NPUs under Kubernetes."""
