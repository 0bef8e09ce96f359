"""NVIDIA's own Python packages, which know nothing of kubexpu, in a slice of a simulated card."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

MIB = 1 << 20
CAP_MIB = 2048


def in_slice(action, options=""):
    run = [sys.executable, "-m", "kubexpu", "run", "--simulate", "a100", *options.split()]
    client = [sys.executable, Path(__file__).with_name("client.py"), action]
    command = [*run, "--memory", f"{CAP_MIB}Mi", "--", *client]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(params=["0", "1"], ids=["legacy stream", "per-thread stream"])
def either_stream(request, monkeypatch):
    monkeypatch.setenv("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", request.param)


@pytest.mark.usefixtures("either_stream")
def test_every_kind_of_memory_stops_at_the_cap_and_comes_back():
    kinds = in_slice("fill")
    assert kinds.keys() == {"linear", "managed", "pitched", "stream-ordered", "physical", "array"}
    for kind, seen in kinds.items():
        assert seen["refusal"] == "CUDA_ERROR_OUT_OF_MEMORY", kind
        assert CAP_MIB - 64 < seen["driver_counts"] / MIB <= CAP_MIB, kind
        assert seen["held"] == kinds["linear"]["held"] > 0, kind


def test_both_packages_see_the_slice():
    seen = in_slice("look")
    assert seen["cuda_cards"] == seen["nvml_cards"] == 1
    assert seen["totals"] == [CAP_MIB * MIB] * 4
    assert seen["free"] == [CAP_MIB * MIB - seen["driver_counts"]] * 3
    assert seen["driver_counts"] > 512 * MIB


@pytest.mark.slow
@pytest.mark.usefixtures("either_stream")
def test_launches_are_held_to_the_share():
    assert in_slice("compute", "--cores 30") == pytest.approx(0.30, abs=0.05)
