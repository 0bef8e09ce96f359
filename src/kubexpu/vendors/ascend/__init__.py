"""Huawei Ascend NPUs, through DCMI."""
