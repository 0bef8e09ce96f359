"""The kinds that an old API server serves only under an older version."""

from kubexpu.kube.api import Api, unless_missing

_BETA_UNTIL = {
    "/apis/policy/v1/poddisruptionbudgets": "1.20",
    "/apis/storage.k8s.io/v1/csistoragecapacities": "1.23",
}


async def served_path(api: Api, path: str) -> str:
    """The path of the same objects on this server. Ask again after an error: it may be upgraded."""
    if path in _BETA_UNTIL and await unless_missing(api.get(path, limit="1")) is None:
        return path.replace("/v1/", "/v1beta1/")
    return path
