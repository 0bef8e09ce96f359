"""The agent may be killed while a process that it has started is still asking the driver."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "command",
    [
        ("kubexpu.host.doctor.probe", "{root}", "nvidia", "5"),
        ("kubexpu.host.doctor.checkup", "{root}"),
    ],
    ids=["probe", "checkup"],
)
def test_an_answer_that_nobody_waits_for_leaves_nothing_in_the_log(tmp_path, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", *(each.format(root=tmp_path) for each in command)]
    with os.fdopen(writer) as pipe:
        result = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert result.stderr == ""
