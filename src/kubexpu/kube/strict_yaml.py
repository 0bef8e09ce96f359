"""A YAML loader that is bounded, keeps lines, and drops no key in silence."""

import re
from typing import Any

import yaml
from yaml.composer import Composer

from kubexpu.errors import KubexpuError
from kubexpu.inputs import MAX_DEPTH
from kubexpu.model.dialects.problems import Keys, shortened

MAX_VALUES = 500_000
MAX_CHARACTERS = 64_000_000
"""Both in one file, with an alias counted as all that it stands for."""

_TAG = "tag:yaml.org,2002:"
# Web pages and input methods put these in for spaces, and YAML reads them as part of a name.
FALSE_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000]")


class ManifestError(KubexpuError):
    def __init__(self, cause: str, fix: str, line: int | None = None) -> None:
        super().__init__(f"{cause}; {fix}")
        self.cause, self.fix, self.line = cause, fix, line


def too_deep(line: int) -> ManifestError:
    return ManifestError(f"values are nested over {MAX_DEPTH} deep", "flatten them", line)


def too_many_values(line: int) -> ManifestError:
    cause = f"the file holds over {MAX_VALUES:,} values once its aliases are expanded"
    return ManifestError(cause, "split it", line)


def too_much_text(line: int) -> ManifestError:
    cause = f"the file holds over {MAX_CHARACTERS:,} characters once its aliases are expanded"
    return ManifestError(cause, "split it", line)


def false_space(character: str, line: int) -> ManifestError:
    cause = f"the line has U+{ord(character):04X}, which only looks like a space"
    return ManifestError(cause, "type plain spaces", line)


def repeated_key(key: str, line: int) -> ManifestError:
    return ManifestError(
        f"the key {shortened(key)!r} is given twice, so one value would be lost",
        "keep one, or put `---` between documents" if key in ("apiVersion", "kind") else "keep one",
        line,
    )


class StrictLoader(Composer, yaml.CSafeLoader):
    """libyaml's parser under Python's composer, since libyaml's own recurses without bound."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._faults: list[ManifestError] = []
        self._values = 0
        self._characters = 0
        self._depth = 0
        self._deepest = 0
        self._extents: dict[yaml.Node, tuple[int, int, int]] = {}
        """How many values, characters and levels each finished anchor stands for."""

    def take_faults(self) -> list[ManifestError]:
        faults, self._faults = self._faults, []
        return faults

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            if node not in self._extents:
                cause = f"the alias *{event.anchor} is inside its own anchor"
                raise ManifestError(cause, "write the value out", line)
            self._count(*self._extents[node], line)
            return node

        # kubectl lets an anchor be defined again.
        self.anchors.pop(event.anchor, None)
        values_before, characters_before = self._values, self._characters
        deepest_before, self._deepest = self._deepest, 0
        self._count(1, len(event.value) if isinstance(event, yaml.ScalarEvent) else 0, 1, line)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._extents[node] = (
                self._values - values_before,
                self._characters - characters_before,
                self._deepest - self._depth,
            )
        self._deepest = max(self._deepest, deepest_before)
        if isinstance(node, yaml.MappingNode):
            self._check_keys(node)
        return node

    def _count(self, values: int, characters: int, levels: int, line: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, self._depth + levels)
        if self._deepest > MAX_DEPTH:
            raise too_deep(line)
        if self._values > MAX_VALUES:
            raise too_many_values(line)
        if self._characters > MAX_CHARACTERS:
            raise too_much_text(line)

    def _check_keys(self, mapping: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in mapping.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == f"{_TAG}merge":
                continue
            line = key.start_mark.line + 1
            if key.value in seen:
                self._faults.append(repeated_key(key.value, line))
            elif not key.style and (space := FALSE_SPACE.search(key.value)):
                raise false_space(space[0], line)
            seen.add(key.value)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            return super().construct_object(node, deep)
        # Kubernetes has no dates and no base-60 numbers, and 100 digits are no amount.
        if ":" in node.value or len(node.value) > 100 or node.tag == f"{_TAG}timestamp":
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, yaml.YAMLError):
            return node.value  # As kubectl reads `=`, `0x_` and tags that it does not know.


class Outline:
    """The lines of a document's values."""

    def __init__(self, root: yaml.Node) -> None:
        self._root = root
        self._pairs: dict[yaml.Node, dict[object, tuple[yaml.Node, yaml.Node]]] = {}

    def line_of(self, keys: Keys) -> int:
        mark = node = self._root
        for key in keys:
            if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                mark = node = node.value[key]
            elif isinstance(node, yaml.MappingNode) and (pair := self._pairs_of(node).get(key)):
                mark, node = pair
            else:
                break
        return int(mark.start_mark.line) + 1

    def _pairs_of(self, mapping: yaml.Node) -> dict[object, tuple[yaml.Node, yaml.Node]]:
        if mapping not in self._pairs:
            # Keys merged in with `<<` come first, and lose.
            self._pairs[mapping] = {
                key.value: (key, value)
                for key, value in mapping.value
                if isinstance(key, yaml.ScalarNode)
            }
        return self._pairs[mapping]
