"""A sandbox of a benchmark's own, started as a user would."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kubexpu.sandbox.layout import Layout


@contextmanager
def running_sandbox(models: Iterable[str], *options: str) -> Iterator[Layout]:
    with tempfile.TemporaryDirectory() as directory:
        layout = Layout(Path(directory, "sandbox"))
        environment = os.environ | {"KUBEXPU_SANDBOX": str(layout.directory)}

        def sandbox(*arguments: str) -> None:
            command = ["kubexpu", "sandbox", *arguments]
            if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
                sys.exit(1)

        try:
            sandbox("up", "--nodes", ",".join(models), *options)
            # Benchmarks make the same chips sick again and again.
            sandbox("kubectl", "--", "label", "nodes", "--all", "kubexpu.io/quarantine-after=0")
            yield layout
        finally:
            sandbox("down")
