"""Finding the pods that an object of any kind would create."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from kubexpu.model.dialects.containers import Fields, section
from kubexpu.model.dialects.problems import Keys, shortened
from kubexpu.model.dialects.soft_split import SCHEDULE_POLICY

# They describe an object, and create nothing.
_NO_TEMPLATES = ("metadata", "status")


class PodTemplate(Struct, frozen=True, kw_only=True):
    metadata: Fields
    spec: Fields
    keys: Keys
    """From the object to the spec."""

    @property
    def path(self) -> str:
        """Such as `spec.tasks[0].template.spec`."""
        return path_of(self.keys)

    def keys_of(self, in_pod: Keys) -> Keys:
        """From the object to the value that the keys lead to in a pod."""
        if in_pod[0] == "spec":
            return (*self.keys, *in_pod[1:])
        return (*(self.keys[:-1] if self.keys[-1:] == ("spec",) else self.keys), *in_pod)


def path_of(keys: Keys) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{shortened(str(key))}" for key in keys)
    return shortened("".join(steps).removeprefix("."))


def pod_templates(obj: Fields) -> Iterator[PodTemplate]:
    """Pod specs are known by their shape, so kinds that nobody here has heard of work too.

    They come in the order they are written. The object is left as it is.
    """
    pending: list[tuple[Any, Keys, Fields, object]] = [(obj, (), {}, None)]
    while pending:
        value, keys, parent, policy = pending.pop()
        if isinstance(value, Mapping):
            policy = section(value, "metadata", "annotations").get(SCHEDULE_POLICY, policy)
            if _is_pod_spec(value, keys, parent):
                metadata = section(parent if keys[-1:] == ("spec",) else value, "metadata")
                yield PodTemplate(metadata=_with_policy(metadata, policy), spec=value, keys=keys)
                continue
            parent = value
            children = [(key, child) for key, child in value.items() if key not in _NO_TEMPLATES]
        else:
            children = list(enumerate(value))
        pending += [
            (child, (*keys, key), parent, policy)
            for key, child in reversed(children)
            if isinstance(child, Mapping | list)
        ]


def _is_pod_spec(fields: Fields, keys: Keys, parent: Fields) -> bool:
    containers = fields.get("containers")
    if isinstance(containers, list) and any(isinstance(c, Mapping) for c in containers):
        return True
    # Where only a pod spec can be, a misshapen one counts too, so that it is refused by name.
    is_pod = parent.get("kind") == "Pod" or keys[-2:-1] == ("template",)
    return is_pod and keys[-1:] == ("spec",) and bool(containers or fields.get("initContainers"))


def _with_policy(metadata: Fields, policy: object) -> Fields:
    """Ascend's guides put the policy on the Deployment, and it describes the pods' hardware."""
    if policy is None:
        return metadata
    return {
        **metadata,
        "annotations": {**section(metadata, "annotations"), SCHEDULE_POLICY: policy},
    }
