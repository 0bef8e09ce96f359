"""Books tenants in a ledger, and starts an exporter over it."""

import gzip
import http.client
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from kubexpu.agent.ledger import ContainerGrant, Grant, Ledger
from kubexpu.limiter import CardLimit
from kubexpu.model.chips import Vendor
from kubexpu.model.metrics import FOREIGN_NAMES
from kubexpu.model.readings import SAMPLE_SECONDS
from kubexpu.model.usage import Usage


def book(claim: Path, pod: str, vendor: Vendor, limit: CardLimit) -> None:
    """The container `main` of a pod in `team`. Its claim lies beside the ledger."""
    chip = limit.uuid if vendor is Vendor.NVIDIA else f"Ascend910-{limit.index}"
    container = ContainerGrant(reference=claim.name, vendor=vendor, chips=(chip,), limits=(limit,))
    usage = Usage(memory_mib=limit.memory_mib, core_percent=limit.core_percent, slices=1)
    Ledger(claim.with_name("ledger")).record(
        Grant(
            pod_uid=f"uid-{pod}",
            pod=f"team/{pod}",
            containers={"main": container},
            booking={chip: usage},
        )
    )


class Agent:
    def __init__(self, pid: int, port: int) -> None:
        self.pid, self.port = pid, port

    def fetch(self, path: str) -> tuple[int, bytes]:
        """Compressed on its way, as Prometheus asks for it."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            content = response.read()
        is_packed = response.getheader("Content-Encoding") == "gzip"
        return response.status, gzip.decompress(content) if is_packed else content


@contextmanager
def exporting(
    directory: Path, seconds: float = SAMPLE_SECONDS, names: Sequence[str] = FOREIGN_NAMES
) -> Iterator[Agent]:
    """`directory` has the simulated server's `root`, the ledger and the claims."""
    script = Path(__file__).with_name("agent.py")
    command = [sys.executable, "-P", str(script), str(directory), str(seconds), *names]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Agent(process.pid, int(process.stdout.readline()))
        finally:
            process.kill()
