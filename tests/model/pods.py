"""Pods for the tests of the dialects, written as briefly as they can be."""

import copy

import yaml

DOMAINS = {"nv": "nvidia.com", "hw": "huawei.com", "vc": "volcano.sh"}


def names(text):
    """`nv/gpu: 1, hw/Ascend910: 2` as a mapping, with the domains written out."""
    for short, domain in DOMAINS.items():
        text = text.replace(f"{short}/", f"{domain}/")
    return yaml.safe_load(f"{{{text}}}")


def container(limits, name="main", **fields):
    return {"name": name, "resources": {"limits": names(limits)}, **fields}


def spec(limits, **fields):
    return {"containers": [container(limits)], **fields}


def applied(pod_spec, changes):
    pod_spec = copy.deepcopy(pod_spec)
    for change in changes:
        (target,) = [c for c in pod_spec["containers"] if c["name"] == change.container]
        limits = target["resources"]["limits"]
        if change.amount is None:
            del limits[change.resource]
        else:
            limits[change.resource] = str(change.amount)
    return pod_spec
