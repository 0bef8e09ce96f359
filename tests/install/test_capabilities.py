"""Every test and file that the table of capabilities names exists."""

import re

from chart.releases import render

from install.pages import REPOSITORY

PAGE = (REPOSITORY / "docs/reference/capabilities.md").read_text()
GUIDES, ROWS = (
    [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    for table in re.findall(r"(?:^\|.*\n)+", PAGE, re.MULTILINE)
)


def test_each_of_the_five_guides_has_rows():
    named = {guide for guides, *_ in ROWS for guide in guides.split(", ")}
    assert named == {guide for guide, _ in GUIDES}
    assert len(named) == 5


def test_each_row_names_a_test_that_exists_unless_it_is_out_of_scope():
    def exists(test):
        if not (named := re.fullmatch(r"`([\w/]+\.py)::(test_\w+)`", test)):
            return False
        file = REPOSITORY / "tests" / named[1]
        return file.exists() and f"\ndef {named[2]}(" in file.read_text()

    in_scope = [(what, test) for _, what, here, test in ROWS if here != "Out of scope"]
    assert [(what, test) for what, test in in_scope if not exists(test)] == []


def test_each_file_exists():
    paths = re.findall(r"\b(?:scripts|examples|deploy)/[\w./-]+", PAGE)
    assert paths
    assert [path for path in paths if not (REPOSITORY / path).exists()] == []


def test_the_scheduler_runs_on_chosen_nodes():
    items = render("--set=scheduler.nodeSelector.masterselector=dls-master-node")
    spec = items["Deployment", "kubexpu-scheduler"]["spec"]["template"]["spec"]
    assert spec["nodeSelector"]["masterselector"] == "dls-master-node"
