import subprocess
import sys

WORK = """
import signal
from kubexpu.cli.ending import ending_as_on_ctrl_c, ending_cleanly

with ending_cleanly(), ending_as_on_ctrl_c():
    try:
        signal.raise_signal(signal.SIGHUP)
        print("went on")
        signal.raise_signal(signal.SIGTERM)
    finally:
        print("cleared up")
"""


def ended(*starter):
    done = subprocess.run([*starter, sys.executable, "-c", WORK], capture_output=True, text=True)
    return done.returncode, done.stdout.splitlines()


def test_a_lost_terminal_ends_work_as_ctrl_c_does_but_not_under_nohup():
    assert ended("env", "--default-signal=HUP") == (130, ["cleared up"])
    assert ended("nohup") == (130, ["went on", "cleared up"])
