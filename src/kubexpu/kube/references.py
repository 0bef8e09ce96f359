"""How one object names another."""

from kubexpu.kube.api import Json

_KEYS = ("apiVersion", "kind", "name", "uid")


def controller_of(metadata: Json) -> Json | None:
    """As events and owner references name it. An object has at most one."""
    for owner in metadata.get("ownerReferences", ()):
        if owner.get("controller"):
            return {key: owner[key] for key in _KEYS if key in owner}
    return None
