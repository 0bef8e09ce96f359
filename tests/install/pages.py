"""Reads the commands of an install page."""

import re
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def commands(vendor):
    """As lines for a shell, by the number of their step."""
    text = (REPOSITORY / f"docs/install/{vendor}.md").read_text()
    steps = {}
    for section in text.split("\n## "):
        for block in re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL):
            own = steps.setdefault(int(section.partition(".")[0]), [])
            own += block.replace("\\\n", " ").splitlines()
    assert list(steps) == [1, 2, 3], "a step that no test runs"
    return steps
