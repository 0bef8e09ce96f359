"""In the manual every example is checked, every name exists, and every link leads somewhere."""

import collections
import functools
import itertools
import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from surface.checkers import CHECKERS, yaml_block

from tools.commands import every_command
from tools.metrics import OWN
from tools.names import own_keys
from tools.source import ROOT

PAGES = sorted((*ROOT.glob("README*.md"), *(ROOT / "docs").rglob("*.md")))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@functools.cache
def tokens_of(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [each for block in blocks for each in (block, *(block.children or ()))]


@functools.cache
def anchors_of(page):
    """As GitHub makes them."""
    tokens, seen, anchors = tokens_of(page), collections.Counter(), set()
    for opening, heading in itertools.pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(each.content for each in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return anchors


@functools.cache
def flags_by_command():
    return {
        path: {
            "--help",
            "-h",
            *(it for each in command.params for it in (*each.opts, *each.secondary_opts)),
        }
        for path, command in every_command().items()
    }


@functools.cache
def has_a_test_of_its_own(page):
    name = f'"{page.relative_to(ROOT)}"'
    return any(name in test.read_text() for test in (ROOT / "tests").rglob("test_*.py"))


@each_page
def test_each_block_is_checked(page):
    for block in (each for each in tokens_of(page) if each.type in ("fence", "code_block")):
        # A file of a walk-through works only with the others.
        if re.match(r"(#|//) (src|native)/", block.content) and has_a_test_of_its_own(page):
            continue
        try:
            assert block.info in CHECKERS, f"nothing checks {block.info}: add it to checkers.py"
            CHECKERS[block.info](block.content)
        except Exception as error:
            error.add_note(f"in the block at {page.relative_to(ROOT)}:{block.map[0] + 1}")
            raise


@each_page
def test_each_link_leads_somewhere(page):
    targets = [each.attrs.get("href") or each.attrs.get("src") for each in tokens_of(page)]
    targets += re.findall(r'(?:src|href)="([^"]+)"', page.read_text())
    broken = []
    for target in (each for each in targets if each and not re.match(r"\w+:", each)):
        name, _, anchor = unquote(target).partition("#")
        path = (page.parent / name).resolve() if name else page
        if not (path.exists() and path.is_relative_to(ROOT)) or (
            anchor and path.suffix == ".md" and anchor not in anchors_of(path)
        ):
            broken.append(target)
    assert broken == []


@each_page
def test_the_names_in_its_sentences_exist(page):
    text, commands = page.read_text(), flags_by_command()
    unknown = set(re.findall(r"kubexpu\.io/[\w-]+(?![\w*-])", text)) - own_keys()
    metrics = re.findall(r"\bkubexpu_(?:agent|chip|container|scheduler)_\w*[a-z](?![\w*])", text)
    known = {each.name + end for each in OWN for end in ("", "_bucket", "_sum", "_count")}
    unknown |= set(metrics) - known
    for code in (each.content for each in tokens_of(page) if each.type == "code_inline"):
        unknown |= {it for it in re.findall(r"^scripts/[\w-]+", code) if not (ROOT / it).exists()}
        for name in re.findall(r"^scripts/bench ([a-z]+)", code):
            unknown |= set() if (ROOT / f"benchmarks/{name}.py").exists() else {code}
        if call := re.match(r"(?:sudo )?(?:kubexpu|kubectl xpu) ([a-z][^|]*?)(?: -- |\||$)", code):
            words = call[1].split()
            paths = (" ".join(("kubexpu", *words[:count])) for count in (2, 1))
            flags = next((commands[each] for each in paths if each in commands), None)
            if flags is None or not flags >= set(re.findall(r"(?<= )--[\w-]+", call[1])):
                unknown.add(code)
    assert unknown == set()


def test_the_chinese_readme_has_the_same_commands_links_and_figures():
    def facts(name):
        text = (ROOT / name).read_text()
        blocks = [each.content for each in tokens_of(ROOT / name) if each.type == "fence"]
        return (
            [line.partition("#")[0] for block in blocks for line in block.splitlines()],
            sorted(re.findall(r"\]\((docs/.*?)\)", text)),
            set(re.findall(r"\d+(?:[.,]\d+)*", text)),
            len(re.findall(r"^[|#-]", text, re.MULTILINE)),
        )

    assert facts("README.zh-CN.md") == facts("README.md")


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {
        index.parent / each.attrs["href"] for each in tokens_of(index) if "href" in each.attrs
    }
    assert linked == set(index.parent.glob("*/*.md"))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").rglob("*.yaml")), ids=lambda it: it.name
)
def test_each_example_file_is_accepted(path):
    yaml_block(path.read_text())


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("sh", "sudo kubexpu doctor --locale", "No such option"),
        ("sh", "cat a | kubectl xpu check", "Missing parameter"),
        ("sh", "kubexpu sandbox up --nodes a100,h900", "no simulated server 'h900'"),
        ("sh", "kubexpu run --memory 8 -- true", "has no unit"),
        ("sh", "scripts/bench nothing", "no such benchmark"),
        ("sh", "scripts/bench help --yaml", "takes no --yaml"),
        ("sh", "kubectl apply -f examples/nothing.yaml", "there is no examples/nothing"),
        ("sh", "helm install a b --set agent.slicesPerChip=3", "slicesPerChip"),
        ("sh", "helm install a b --set image.tag=1,agent.slicesPerCard=many", "'many' is not"),
        ("sh", "kubectl apply -f - <<EOF\nspec: {minMembers: 2}\nEOF\n", "minMembers"),
        ("console", "$ kubexpu top\nSeven purple giraffes dance upon tables\n", "nothing prints"),
        ("yaml", "agent: {cceName: true}", "cceName"),
        ("yaml", "kind: Job\nmetadata: {annotations: {kubexpu.io/gang: some}}", "'some'"),
        ("toml", '[[server]]\nname = "a"\nlables = {}', "did you mean labels"),
    ],
)
def test_a_wrong_example_is_noticed(kind, text, cause):
    with pytest.raises(Exception, match=cause):
        CHECKERS[kind](text)
