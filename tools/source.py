"""Finds names in the product's source, where they stand beside the code that uses them."""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/kubexpu"


def modules(*places: str) -> list[Path]:
    """Each place is a module or a package under `kubexpu`, such as `kube/gangs`."""
    found = [
        [path.with_suffix(".py")] if not path.is_dir() else sorted(path.rglob("*.py"))
        for path in map(PACKAGE.joinpath, places)
    ]
    return [path for paths in found for path in paths]


@functools.cache
def nodes_of(path: Path) -> list[ast.AST]:
    return list(ast.walk(ast.parse(path.read_text())))


def nodes(*places: str, holding: str = "") -> Iterator[ast.AST]:
    """`holding` spares the parsing of modules that lack it."""
    for path in modules(*places):
        if re.search(holding, path.read_text()):
            yield from nodes_of(path)


def text_of(node: ast.AST | None) -> str:
    """Empty for anything but a literal string."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def strings(pattern: str, *places: str) -> set[str]:
    texts = map(text_of, nodes(*places, holding=f'"(?:{pattern})"'))
    return set(filter(re.compile(pattern).fullmatch, texts))


def dictionary_keys(*places: str, assigned_to: str = "") -> set[str]:
    found = list(nodes(*places))
    if assigned_to:
        assignments = (each for each in found if isinstance(each, ast.Assign | ast.AnnAssign))
        found = [
            each.value
            for each in assignments
            if each.value and re.match(rf"{assigned_to}\b", ast.unparse(each))
        ]
    literals = (each for each in found if isinstance(each, ast.Dict))
    return {text_of(key) for literal in literals for key in literal.keys} - {""}


def called(node: ast.AST) -> str:
    """The last word of what a call calls."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))
