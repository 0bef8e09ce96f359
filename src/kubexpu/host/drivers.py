"""What a host's files say of the vendors' drivers, whether or not those work."""

import re

from kubexpu.vendors.hostfiles import HostFiles

NVIDIA_MODULE_INFO = "/proc/driver/nvidia/version"
NVIDIA_VERSION = r"\d{3,4}\.\d+(?:\.\d+)?"
RUN_FILE_TRACE = "/usr/bin/nvidia-uninstall"
"""Only NVIDIA's .run installer leaves this."""

ASCEND_INFO = "/etc/ascend_install.info"
RUN_USER = "HwHiAiUser"


def nvidia_module_version(host: HostFiles) -> str | None:
    """Of the one that is loaded."""
    found = re.search(NVIDIA_VERSION, host.text(NVIDIA_MODULE_INFO).partition("\n")[0])
    return found[0] if found else None


def ascend_home(host: HostFiles, part: str = "driver") -> str:
    """The directory above that of the `driver`, or of the `firmware`."""
    settings = host.settings(ASCEND_INFO)
    homes = (settings.get(f"{each}_Install_Path_Param") for each in (part.title(), "Driver"))
    return next(filter(None, homes), "/usr/local/Ascend")


def ascend_info(host: HostFiles, part: str) -> dict[str, str]:
    return host.settings(f"{ascend_home(host, part)}/{part}/version.info")
