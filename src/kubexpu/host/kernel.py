"""The running kernel: its modules, its headers, and what it refuses to load."""

import re

from kubexpu.vendors.hostfiles import HostFiles

_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


class Kernel:
    def __init__(self, host: HostFiles) -> None:
        self._host = host
        self.release = host.text("/proc/sys/kernel/osrelease")
        """Empty where the host's /proc is out of sight."""
        self.loaded = set(re.findall(r"^\S+", host.text("/proc/modules"), re.MULTILINE))
        self.directory = f"/lib/modules/{self.release}"

    def has_module(self, pattern: str) -> bool:
        """Whether one of such a name is loaded, built in, or installed for this kernel."""
        lists = (f"{self.directory}/modules.{kind}" for kind in ("dep", "builtin"))
        return any(re.fullmatch(pattern, name) for name in self.loaded) or any(
            re.search(rf"/(?:{pattern})\.ko", self._host.text(path)) for path in lists
        )

    @property
    def lacks_headers(self) -> bool:
        return bool(self.release) and not self._host.exists(f"{self.directory}/build/Makefile")

    @property
    def secure_boot(self) -> bool:
        # The variable's value follows four bytes of attributes.
        return self._host.text(_SECURE_BOOT).endswith("\x01")
