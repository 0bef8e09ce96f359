"""Loads a vendor's library from the host, with the libraries that it needs."""

import ctypes
from collections.abc import Sequence

from kubexpu.vendors.driver import DriverError
from kubexpu.vendors.hostfiles import HostFiles


def load_library(host: HostFiles, path: str, directories: Sequence[str]) -> ctypes.CDLL:
    """`directories` are searched for dependencies that the loader cannot find by itself.

    LD_LIBRARY_PATH is read only when a process starts, but a library that is already loaded
    satisfies any later need for its name. So each missing one is loaded first, by its path.
    """
    tried = {path}

    def load(library: str) -> ctypes.CDLL:
        while True:
            try:
                return ctypes.CDLL(str(host.locate(library)), ctypes.RTLD_GLOBAL)
            except OSError as error:
                # The loader's message starts with the name of the file at fault.
                needed = host.find(str(error).partition(":")[0], directories)
                if needed is None or needed in tried:
                    raise DriverError(f"cannot load {library}: {error}") from error
            tried.add(needed)
            load(needed)

    return load(path)
