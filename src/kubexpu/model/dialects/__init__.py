"""Requests for cards, in the resource names of NVIDIA, MindCluster, CCE, vNPU, HAMi and Volcano."""

from kubexpu.model.dialects.problems import InvalidRequest, Problem
from kubexpu.model.dialects.reading import read_requests
from kubexpu.model.dialects.rewriting import ResourceChange, rewrite
from kubexpu.model.dialects.table import is_card_resource
from kubexpu.model.dialects.vetting import vet

__all__ = [
    "InvalidRequest",
    "Problem",
    "ResourceChange",
    "is_card_resource",
    "read_requests",
    "rewrite",
    "vet",
]
