"""`enter.py ROOT with-sys|without COMMAND...`, as the first process of new namespaces."""

import os
import signal
import sys
from pathlib import Path

from kubexpu import linux
from kubexpu.linux import MountFlag

root, sysfs, command = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
assert os.getpid() == 1

linux.bind(root, root)
for name in ("dev", "proc", "sys", "tmp"):
    (root / name).mkdir(exist_ok=True)
linux.mount("proc", root / "proc", "proc")
linux.bind(root / "proc/sys", root / "proc/sys", MountFlag.READ_ONLY)
linux.mount("dev", root / "dev", "tmpfs", options="mode=755")
for name in ("null", "zero", "full", "random", "urandom", "tty"):
    (root / "dev" / name).touch()
    linux.bind(Path("/dev", name), root / "dev" / name)
(root / "dev/shm").mkdir()
(root / "dev/pts").mkdir()
linux.mount("devpts", root / "dev/pts", "devpts", options="newinstance,ptmxmode=0666")
(root / "dev/ptmx").symlink_to("pts/ptmx")
for name, target in {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}.items():
    (root / "dev" / name).symlink_to(f"/proc/self/fd{target}")
if sysfs == "with-sys":
    linux.mount("/sys", root / "sys", flags=MountFlag.BIND | MountFlag.RECURSIVE)
linux.switch_root(root)

child = os.posix_spawn(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
while (ended := os.wait())[0] != child:  # Orphans are this process's to collect.
    pass
os._exit(os.waitstatus_to_exitcode(ended[1]))
