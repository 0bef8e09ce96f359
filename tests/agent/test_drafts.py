"""An agent that is killed while it writes leaves nothing for good."""

import subprocess
import sys

from kubexpu.agent.drafts import remove_all_drafts
from kubexpu.agent.settings import Settings

DIES_WHILE_WRITING = """\
import os, pathlib, sys
from kubexpu.files import write_atomically
os.fsync = lambda _: os._exit(9)
write_atomically(pathlib.Path(sys.argv[1]), b"{}")
"""
OTHERS = {"cdi/nvidia.json", "cdi/.theirs.tmp", "state/holds.json", "state/setup/.kubexpu-1.tmp"}


def test_the_next_agent_removes_the_drafts_and_nothing_else(tmp_path):
    def files():
        return {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}

    written = ("cdi/kubexpu-1.json", "state/splits.json", "state/commons/ascend-0/1.terms")
    for name in (*OTHERS, *written):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in OTHERS:
        (tmp_path / name).touch()
    for name in written:
        subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, tmp_path / name])
    assert len(files() - OTHERS) == len(written)

    remove_all_drafts(
        Settings(
            node="node",
            kubeconfig=None,
            cce_names=False,
            slices_per_card=20,
            driver_files=(),
            host_root=tmp_path,
            kubelet_dir=tmp_path,
            state_dir=tmp_path / "state",
            cdi_dir=tmp_path / "cdi",
        )
    )
    assert files() == OTHERS
