"""Ascend's guides annotate the Deployment, and Kubernetes passes that on to no pod."""

import asyncio
from urllib.parse import quote

from kubexpu.kube.api import Api, ApiError, Json
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY

# A ReplicaSet has its Deployment's annotations.
OWNER_KINDS = {"ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1"}
LOOKUP_SECONDS = 0.5
"""Well inside the webhook's two, since all that is lost is a preference."""


async def inherited_annotations(api: Api, namespace: str, metadata: Json) -> dict[str, str]:
    for owner in metadata.get("ownerReferences", ()):
        if OWNER_KINDS.get(kind := owner["kind"]) != owner["apiVersion"]:
            continue
        name = quote(owner["name"], safe="")
        path = f"/apis/{OWNER_KINDS[kind]}/namespaces/{namespace}/{kind.lower()}s/{name}"
        try:
            found = await asyncio.wait_for(api.get(path), LOOKUP_SECONDS)
        except (ApiError, TimeoutError):
            continue
        if policy := found.get("metadata", {}).get("annotations", {}).get(SCHEDULE_POLICY):
            return {SCHEDULE_POLICY: policy}
    return {}
