"""Where the Ascend driver's files lie on a host, and where a container expects them."""

import logging
import posixpath

from msgspec.structs import replace

from kubexpu.model.edits import DeviceNode, DriverFile
from kubexpu.vendors.hostfiles import HostFiles

log = logging.getLogger(__name__)

_USUAL_ROOT = "/usr/local/Ascend"
_INSTALL_INFO = "/etc/ascend_install.info"
_OPERATOR_LIST = "/etc/ascend-docker-runtime.d/base.list"
_DCMI_DIR = "/usr/local/dcmi"
_MANAGER = "/dev/davinci_manager"
_CCE_LIBRARY_DIR = "/usr/local/HiAI/driver/lib64"

_ROOT_LIBRARY_DIRS = ("driver/lib64/common", "driver/lib64/driver", "driver/lib64")
_ROOT_FILES = ("driver/lib64", "driver/include", "driver/version.info", "driver/tools/hccn_tool")
_OTHER_FILES = (
    _INSTALL_INFO,
    _DCMI_DIR,
    _CCE_LIBRARY_DIR,
    "/etc/hccn.conf",
    "/usr/bin/hccn_tool",
    "/usr/local/bin/npu-smi",
    "/usr/local/sbin/npu-smi",
    "/var/queue_schedule",
)


def manager_node(host: HostFiles) -> DeviceNode:
    """A 310B has a second node for containers, which they know by the first one's name."""
    second = f"{_MANAGER}_docker"
    return replace(host.device_node(second if host.exists(second) else _MANAGER), path=_MANAGER)


class Installation:
    """The driver as it is installed now."""

    def __init__(self, host: HostFiles) -> None:
        self._host = host
        root = host.settings(_INSTALL_INFO).get("Driver_Install_Path_Param", "")
        self._root = posixpath.normpath(root) if root.startswith("/") else _USUAL_ROOT

    def version(self) -> str | None:
        return self._host.settings(f"{self._root}/driver/version.info").get("Version")

    def library_dirs(self) -> list[str]:
        """These have the same paths on the host and in a container."""
        in_root = (f"{self._root}/{name}" for name in _ROOT_LIBRARY_DIRS)
        return self._host.existing((*in_root, _CCE_LIBRARY_DIR, _DCMI_DIR))

    def search_path(self) -> list[str]:
        # Boards with the chip as their processor keep the driver among the system's libraries.
        return [_DCMI_DIR, *self.library_dirs(), "/usr/lib64"]

    def files(self) -> tuple[DriverFile, ...]:
        """Sorted, so that a directory is mounted before anything inside it."""
        # Images expect the usual root, and tools that read ascend_install.info the real one.
        sources = {
            f"{root}/{name}": f"{self._root}/{name}"
            for name in _ROOT_FILES
            for root in (_USUAL_ROOT, self._root)
        }
        for path in (*_OTHER_FILES, *self._operator_files()):
            sources.setdefault(path, path)
        return tuple(
            DriverFile(host_path=source, container_path=target)
            for target, source in sorted(sources.items())
            if self._host.exists(source)
        )

    def _operator_files(self) -> list[str]:
        paths = []
        for line in self._host.lines(_OPERATOR_LIST):
            path = posixpath.normpath("/" + line.lstrip("/"))
            if line.startswith("/") and path != "/":
                paths.append(path)
            else:
                log.warning("%s: %r is ignored: write a file's full path", _OPERATOR_LIST, line)
        return paths
