"""The README's two commands, in a Debian that has nothing but its essential packages."""

import pytest

from shipping.manual import commands
from shipping.roots import copy_checkout, make_fresh_debian, run_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

# The checks run in full. The whole suite would double the time of the one that this is part of.
SOME_TESTS = "tests/model tests/overview tests/simcard tests/shipping"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = make_fresh_debian(tmp_path_factory.mktemp("debian") / "root")
    copy_checkout(root / "root/kubexpu")

    def run(script):
        return run_in(root, f"cd ~/kubexpu; {script}", as_a_host=True, CI="true")

    run("for name in python3 cc ip; do if command -v $name; then exit 1; fi; done")
    return run


def readmes(script):
    lines = commands("Try it, with no cards", "README.md").splitlines()
    return next(line for line in lines if line.startswith(script)).partition("#")[0]


def test_the_demo(run):
    assert "were real" in run(readmes("scripts/demo"))


def test_the_checks_and_some_tests(run):
    assert " passed" in run(f"{readmes('scripts/test')} {SOME_TESTS}")
