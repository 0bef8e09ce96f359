import subprocess
import sys


def test_an_unknown_command_is_wrong_use():
    result = subprocess.run(
        [sys.executable, "-m", "kubexpu", "frobnicate"], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "frobnicate" in result.stderr
