"""Reads a ResourceQuota into the model."""

from kubexpu.kube.api import Json
from kubexpu.kube.limits import read_limit
from kubexpu.model.dialects.containers import vendor_of
from kubexpu.model.meters import with_pairs
from kubexpu.model.quotas import Quota, resource_in
from kubexpu.model.selectors import Requirement

QUOTAS = "/api/v1/resourcequotas"
QUOTA_FIELDS = ("spec.hard", "spec.scopes", "spec.scopeSelector")


def read_quota(item: Json) -> Quota:
    """Kubernetes itself holds pods to the lines that are not about cards."""
    metadata, spec = item["metadata"], item.get("spec", {})
    hard = spec.get("hard", {})
    keys = sorted(key for key in hard if vendor_of(resource_in(key)))
    selector = [Requirement(scope, "Exists") for scope in spec.get("scopes", ())]
    selector += [
        Requirement(each["scopeName"], each["operator"], tuple(each.get("values", ())))
        for each in spec.get("scopeSelector", {}).get("matchExpressions", ())
    ]
    return Quota(
        name=metadata["name"],
        namespace=metadata["namespace"],
        uid=metadata.get("uid", ""),
        limits=with_pairs([read_limit(resource_in(key), hard[key], key) for key in keys]),
        other_keys=tuple(sorted(hard.keys() - keys)),
        selector=tuple(selector),
    )
