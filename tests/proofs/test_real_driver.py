"""NVIDIA's own libcuda, which answers cuGetProcAddress with no GPU and no kernel module."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from kubexpu.native import native_path
from kubexpu.sandbox.fetching import cached, from_conda

pytestmark = pytest.mark.slow  # The package is large.

VERSIONS = range(2000, 13001, 10)
FLAGS = (0, 1, 2)
FIRST_WITH_64_BITS = 3020
NEWER_THAN_THE_DRIVER = {"cuGraphAddNode_v3"}


@pytest.fixture(scope="module")
def real():
    fetched = cached("cuda-compat-13.2", lambda to: from_conda(["cuda-compat==13.2.0"], to), print)
    return fetched / "cuda-compat"


def exports(library):
    """The names at each offset."""
    names = {}
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    for offset, _, name in map(str.split, listing.splitlines()):
        if name.startswith("cu"):
            names.setdefault(int(offset, 16), set()).add(name)
    return names


def questions_for(library):
    stems = {name.partition("_")[0] for names in exports(library).values() for name in names}
    return list(itertools.product(sorted(stems), [v for v in VERSIONS if v % 1000 < 100], FLAGS))


def ask(questions, directory, giver, preload=""):
    """The names that each answer has in `giver`: none if it is elsewhere, and None for null."""
    answers = subprocess.check_output(
        [sys.executable, "-IS", Path(__file__).with_name("lookups.py")],
        input=json.dumps(questions),
        env={"LD_LIBRARY_PATH": directory, "LD_PRELOAD": preload},
        text=True,
    )
    names = exports(giver)
    return [
        answer and (names[answer[1]] if giver.samefile(answer[0]) else set())
        for answer in json.loads(answers)
    ]


def test_the_limiter_gives_the_hook_for_the_form_that_the_driver_would_give(real):
    limiter = native_path("libkubexpu.so")
    questions = questions_for(limiter)
    plain = ask(questions, real, real / "libcuda.so.1")
    hooked = ask(questions, real, limiter, preload=limiter)
    for question, form, hook in zip(questions, plain, hooked, strict=True):
        is_refused_as_32_bit = hook is None and question[1] < FIRST_WITH_64_BITS
        assert hook == form or is_refused_as_32_bit, question
    never_given = set().union(*exports(limiter).values()).difference(*filter(None, hooked))
    assert never_given == NEWER_THAN_THE_DRIVER


def test_the_simulation_gives_no_form_that_the_driver_would_not(real):
    simulated = native_path("simcard/libcuda.so.1")
    questions = questions_for(simulated)
    ours = ask(questions, simulated.parent, simulated)
    theirs = ask(questions, real, real / "libcuda.so.1")
    for question, given, expected in zip(questions, ours, theirs, strict=True):
        assert given is None or (expected and expected <= given), question
    assert {"cuMemAlloc_v2"} in ours
