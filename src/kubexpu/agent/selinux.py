"""Lets containers that SELinux confines read what the agent writes for them.

Nothing relabels a device plugin's mounts. And a loader that may not read ld.so.preload goes on
without it, so a slice would start with no limiter.
"""

import errno
import logging
import os
from pathlib import Path

ATTRIBUTE = "security.selinux"
SHARED = b"system_u:object_r:container_file_t:s0\0"

log = logging.getLogger(__name__)


def share_with_containers(directory: Path) -> None:
    """What is made in it from now on inherits the label."""
    try:
        if os.getxattr(directory, ATTRIBUTE) != SHARED:
            os.setxattr(directory, ATTRIBUTE, SHARED)
    except OSError as error:
        # The host has no labels, or its policy has none for containers.
        if error.errno not in (errno.ENODATA, errno.ENOTSUP, errno.EINVAL):
            log.error("SELinux may keep the limiter in %s from slices: %s", directory, error)
