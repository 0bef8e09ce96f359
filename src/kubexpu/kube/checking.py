"""What the webhook would say of the objects in a file, without a cluster."""

from collections.abc import Iterator, Mapping
from typing import BinaryIO

from msgspec import Struct

from kubexpu.kube.declarations import gang_problems
from kubexpu.kube.documents import Document, read_documents
from kubexpu.kube.manifests import path_of, pod_templates
from kubexpu.kube.strict_yaml import ManifestError
from kubexpu.model.dialects import InvalidRequest, vet
from kubexpu.model.dialects.containers import GROUPS, SIDES, Fields, section, vendor_of
from kubexpu.model.dialects.hard_split import ignored_split_marks
from kubexpu.model.dialects.problems import Keys, shortened
from kubexpu.model.request import Request

# Other kinds may make pods from fields of their own, which cannot be judged here.
_BUILT_IN_KINDS = ("Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob")


class Accepted(Struct, frozen=True, kw_only=True):
    object: str
    path: str
    request: Request


class Finding(Struct, frozen=True, kw_only=True):
    line: int | None
    object: str | None = None
    message: str
    refused: bool = True
    """False for a note on something that could not be judged, or is ignored."""


def check_file(file: BinaryIO) -> Iterator[Accepted | Finding]:
    empty = True
    for document in read_documents(file):
        empty = False
        if isinstance(document, ManifestError):
            yield Finding(line=document.line, message=str(document))
            continue
        for keys, value in _objects(document.value, ()):
            yield from _check_object(document, keys, value)
    if empty:
        yield Finding(line=None, message="the file holds no objects; give it a manifest")


def _objects(value: object, keys: Keys) -> Iterator[tuple[Keys, object]]:
    """Lists are opened, so that each object is reported under its own name."""
    fields = section(value)
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(item, (*keys, index))
    elif str(fields.get("kind")).endswith("List") and isinstance(fields.get("items"), list):
        yield from _objects(fields["items"], (*keys, "items"))
    else:
        yield keys, value


def _check_object(document: Document, at: Keys, value: object) -> Iterator[Accepted | Finding]:
    fields = section(value)
    templates = list(pod_templates(fields))
    if not templates and fields.keys().isdisjoint(("kind", "metadata")):
        message = "this is not a Kubernetes object; it needs apiVersion, kind and metadata"
        yield Finding(line=document.line_of(at), message=message)
        return
    name = _name_of(fields)
    for template in templates:
        try:
            requests = vet(template.metadata, template.spec)
        except InvalidRequest as refusal:
            for problem in refusal.problems:
                line = document.line_of((*at, *template.keys_of(problem.keys)))
                yield Finding(line=line, object=name, message=str(problem))
        else:
            yield from (Accepted(object=name, path=template.path, request=r) for r in requests)
            for problem in ignored_split_marks(template.metadata, requests):
                line = document.line_of((*at, *template.keys_of(problem.keys)))
                yield Finding(line=line, object=name, message=str(problem), refused=False)
    # A key on the object itself is met once for each of its templates.
    for problem in dict.fromkeys(p for each in templates for p in gang_problems(fields, each)):
        yield Finding(
            line=document.line_of((*at, *problem.keys)), object=name, message=str(problem)
        )
    for keys in _cards_outside({template.keys for template in templates}, fields, ()):
        refused = fields.get("kind") in _BUILT_IN_KINDS
        advice = "move it to an entry of `containers`" if refused else "it was not checked"
        message = f"{keys[-1]} at {path_of(keys[:-1])} is in no pod's container; {advice}"
        line = document.line_of((*at, *keys))
        yield Finding(line=line, object=name, message=message, refused=refused)


def _name_of(fields: Fields) -> str:
    metadata = section(fields, "metadata")
    parts = (fields.get("kind"), metadata.get("name") or metadata.get("generateName"))
    return "/".join(shortened(str(p)) for p in parts if isinstance(p, str | int)) or "object"


def _cards_outside(specs: set[Keys], value: object, keys: Keys) -> Iterator[Keys]:
    """Cards that `vet` never saw, about which silence would read as a pass."""
    if keys[:1] == ("status",) or (keys and keys[:-1] in specs and keys[-1] in GROUPS):
        return
    if isinstance(value, Mapping):
        for key, child in value.items():
            if vendor_of(key) and keys[-2:-1] == ("resources",) and keys[-1] in SIDES:
                yield (*keys, key)
            yield from _cards_outside(specs, child, (*keys, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _cards_outside(specs, child, (*keys, index))
