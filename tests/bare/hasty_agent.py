"""The agent, on a host that is a directory, and with less patience than its own."""

import asyncio
import logging
import sys
from pathlib import Path

from kubexpu.agent.health import resets, service, tenure
from kubexpu.agent.service import serve
from kubexpu.agent.settings import Settings

tenure.LOOK_SECONDS = service.SWEEP_SECONDS = 0.5
service.SILENCE_SECONDS = 2
resets.HEALING_SECONDS = int(sys.argv[2])

home = Path(sys.argv[1])
logging.basicConfig(level=logging.INFO, filename=home / "agent.log")
settings = Settings(
    node="host",
    kubeconfig=home / "kubeconfig",
    cce_names=False,
    slices_per_card=20,
    driver_files=(),
    metrics_port=0,
    host_root=home / "root",
    kubelet_dir=home / "kubelet",
    state_dir=home / "lib",
    cdi_dir=home / "cdi",
)
asyncio.run(serve(settings))
