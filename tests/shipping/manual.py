"""The commands of a page, so that the tests run what people read."""

import re

from release.project import REPOSITORY


def commands(heading, page="docs/install/offline.md"):
    """The first shell block below the heading."""
    text = (REPOSITORY / page).read_text()
    return re.search(rf"^#+ {heading}\n.*?^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)[1]
