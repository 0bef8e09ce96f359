import subprocess

import pytest
from limiter.harness import reports

from kubexpu.native import native_path


def test_vectoradd_passes_in_a_slice(nvidia):
    output, errors = nvidia.slice(1024).start(native_path("workload/vectoradd")).communicate()
    assert (output.splitlines()[-1], errors) == ("Test PASSED", "")


def test_vectoradd_names_the_call_that_failed(nvidia):
    process = nvidia.slice(16).start(native_path("workload/vectoradd"))
    output, errors = process.communicate()
    assert (process.returncode, output) == (1, "")
    assert "cuDevicePrimaryCtxRetain failed with CUDA error 2" in errors


def test_cardprobe_holds_until_it_is_told_to_stop(server):
    probe = server.slice(1024).start_probe("alloc 100 hold")
    reports(probe)
    assert server.used_mib() > 100
    probe.terminate()
    assert probe.wait() == 0


def test_cardprobe_keeps_the_card_busy_for_the_time_asked(server):
    (report,) = server.slice(1024).probe("busy 1 5000")
    assert (report["step"], report["code"]) == ("busy", 0)
    assert 1 <= report["seconds"] < 3
    assert 0.5 < report["launches"] * 0.005 / report["seconds"] <= 1


def test_cardprobe_works_with_kernels_of_about_a_millisecond(server):
    libraries, work = server.slice(1024).probe("libraries work 1")
    assert libraries == {"step": "libraries", "missing": []}
    assert work["code"] == 0
    assert 500 < work["launches"] / work["seconds"] <= 1000


def test_cardprobe_reports_that_it_sees_no_card(server):
    tenant = server.slice(1024)
    for node in (server.directory / "root/dev").iterdir():
        if node.is_file():
            node.unlink()
    assert tenant.probe("info") == [{"step": "info", "devices": 0, "total_mib": 0, "free_mib": 0}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "ascend or nvidia, not the end"),
        ("amd info", "ascend or nvidia, not amd"),
        ("nvidia", "a step, not the end"),
        ("nvidia --device -1 info", "number, not -1"),
        ("ascend info fill 0", "MiB, not 0"),
        ("ascend info alloc 1Gi", "MiB, not 1Gi"),
        ("ascend busy 1", "microseconds, not the end"),
    ],
)
def test_cardprobe_checks_every_word_before_it_starts(line, cause):
    command = [native_path("workload/cardprobe"), *line.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
