"""The public surface may only grow, and the reference says what the code does."""

import pytest

from tools.generate import PAGES, SURFACE, fresh_page, pinned, unexplained
from tools.markdown import filled, glossary


@pytest.mark.parametrize("kind", SURFACE)
def test_the_code_offers_all_that_is_pinned_and_nothing_else(kind):
    recorded, offered = pinned(kind), set(SURFACE[kind]())
    assert sorted(recorded - offered) == [], "users rely on these, and they are gone or changed"
    assert sorted(offered - recorded) == [], "these are new: run scripts/generate"


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    page = PAGES[name].read_text()
    assert page == fresh_page(PAGES[name]), "run scripts/generate"
    assert unexplained(page) == []


def test_a_glossary_drops_what_is_gone_and_asks_about_what_is_new():
    rows = "| Key | Meaning |\n|---|---|\n| `a`, `b` | Kept |\n| `c` | Dropped |\n"
    page = f"Before\n<!-- generated: keys -->\n{rows}<!-- end -->\nAfter\n"
    new = filled(page, {"keys": lambda part: glossary(part, ["b", "d"])})
    assert new.splitlines()[4] == "| `b` | Kept |"
    assert "Dropped" not in new
    assert unexplained(new) == ["d"]
    assert new.endswith("<!-- end -->\nAfter\n")
