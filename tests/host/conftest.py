import subprocess
import sys

import pytest

# Each kind of caller is made with a user namespace, so the tests need no second account.
CALLERS = {
    "root": ["unshare", "--map-root-user"],
    "user": ["unshare", "--map-user=1234", "--map-group=1234"],
    # A user with no id in its namespace can create no further one.
    "no-namespaces": ["unshare", "--user"],
}


class Runs:
    """Starts `kubexpu run` on one state directory."""

    def __init__(self, state):
        self.state = state
        self.started = []

    def arguments(self, options, command, caller=None):
        prefix = CALLERS[caller] if caller else []
        kubexpu = [sys.executable, "-m", "kubexpu", "run", "--state", self.state]
        return [*prefix, *kubexpu, *options.split(), "--", *command]

    def run(self, options, *command, caller=None, **settings):
        arguments = self.arguments(options, command, caller)
        return subprocess.run(arguments, capture_output=True, text=True, **settings)

    def start(self, options, *command, caller=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(self.arguments(options, command, caller), text=True, **pipes)
        self.started.append(process)
        return process

    def hold(self, options):
        """A run that has its grant, and keeps it until its standard input is closed."""
        process = self.start(options, "sh", "-c", "echo ready; exec cat")
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        return process


@pytest.fixture
def runs(tmp_path):
    if subprocess.run([*CALLERS["user"], "true"], capture_output=True).returncode:
        pytest.skip("this host grants no user namespaces")
    runs = Runs(tmp_path / "state")
    yield runs
    for process in runs.started:
        with process:
            process.kill()
