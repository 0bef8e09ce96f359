"""A second install of kubexpu: the same Python sources, over other native files."""

import shutil
import sys
import sysconfig
from pathlib import Path

import kubexpu
from kubexpu.native import native_path

THIS_PYTHON = Path(sys.executable).resolve()
THIS_VERSION = sysconfig.get_python_version()


class Install:
    """A virtual environment that borrows this one's packages. Its `native` starts out absent."""

    def __init__(self, directory, interpreter=THIS_PYTHON, version=THIS_VERSION):
        self.directory = directory
        self.python = directory / "bin/python"
        self.packages = directory / f"lib/python{version}/site-packages"
        self.native = self.packages / "kubexpu/_native"
        self.python.parent.mkdir(parents=True)
        self.python.symlink_to(interpreter)
        self.packages.mkdir(parents=True)
        settings = f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        (directory / "pyvenv.cfg").write_text(settings)
        sources = Path(kubexpu.__file__).parents[1]
        (self.packages / "borrowed.pth").write_text(f"{sources}\n{sysconfig.get_path('purelib')}\n")

    def copy_native(self):
        shutil.copytree(native_path("libkubexpu.so").parent, self.native)
