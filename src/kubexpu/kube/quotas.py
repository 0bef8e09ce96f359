"""Reads a ResourceQuota into the model."""

from kubexpu.kube.api import Json
from kubexpu.kube.limits import read_limit
from kubexpu.model.meters import CardMeter, with_pairs
from kubexpu.model.quotas import Quota
from kubexpu.model.selectors import Requirement

QUOTAS = "/api/v1/resourcequotas"
QUOTA_FIELDS = ("spec.hard", "spec.scopes", "spec.scopeSelector")


def resource_in(key: str) -> str:
    """A card's request always equals its limit, so either prefix will do, or none."""
    return key.removeprefix("requests.").removeprefix("limits.")


def read_quota(item: Json) -> Quota:
    """Kubernetes itself holds pods to the lines that are not about cards."""
    metadata, spec = item["metadata"], item.get("spec", {})
    limits = [
        read_limit(resource_in(key), quantity, key)
        for key, quantity in sorted(spec.get("hard", {}).items())
    ]
    selector = [Requirement(scope, "Exists") for scope in spec.get("scopes", ())]
    selector += [
        Requirement(each["scopeName"], each["operator"], tuple(each.get("values", ())))
        for each in spec.get("scopeSelector", {}).get("matchExpressions", ())
    ]
    return Quota(
        name=metadata["name"],
        namespace=metadata["namespace"],
        limits=with_pairs([each for each in limits if isinstance(each.meter, CardMeter)]),
        selector=tuple(selector),
    )
