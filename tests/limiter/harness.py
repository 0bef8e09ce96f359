"""Slices on a simulated server, and tenants to run in them."""

import contextlib
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from kubexpu.limiter import LIBRARY_NAME, CardLimit, write_slice
from kubexpu.model.chips import Vendor
from kubexpu.native import native_path
from kubexpu.sandbox import cards

MIB = 1 << 20
OUT = None
OUT_OF_MEMORY = {Vendor.ASCEND: 207001, Vendor.NVIDIA: 2}
BAD_DEVICE = {Vendor.ASCEND: 107001, Vendor.NVIDIA: 101}


def packed(layout, *fields):
    return {"bytes": struct.pack(layout, *fields).hex()}


def returned(structure):
    """Makes a structure an output too."""
    return structure | {"returned": True}


class Server:
    """Every process can open all of its chips, as under `kubexpu run`."""

    def __init__(self, model, directory, cleanup, cann="8.5"):
        self.directory, self.cleanup = directory, cleanup
        self.state = directory / "state"
        server = cards.server(model)
        self.vendor = server.vendor
        self.out_of_memory = OUT_OF_MEMORY[self.vendor]
        cards.install(server, directory / "root", self.state, seed="limiter", plain=True)
        self.library_dirs = cards.library_dirs(server, directory / "root")
        if self.vendor is Vendor.ASCEND:
            self.library_dirs.append(
                cards.install_cann(directory / "root", self.state, release=cann)
            )
        self.uuids = {chip.index: chip.uuid for chip in cards.accounts(self.state)}

    def slice(self, memory_mib):
        """Takes the limit of chip 0, or a limit for each of several chips."""
        limits = memory_mib if isinstance(memory_mib, dict) else {0: memory_mib}
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        chosen = [
            CardLimit(uuid=self.uuids[index], index=index, memory_mib=mib, core_percent=0)
            for index, mib in limits.items()
        ]
        write_slice(directory, self.vendor, chosen)
        return Slice(self, directory)

    def processes(self, chip=0):
        return next(each for each in cards.accounts(self.state) if each.index == chip).processes

    def used_mib(self, chip=0):
        return sum(process.memory_bytes for process in self.processes(chip)) / MIB

    def peak_mib(self, chip=0):
        return sum(process.peak_memory_bytes for process in self.processes(chip)) / MIB


class Slice:
    def __init__(self, server, directory):
        self.server, self.directory = server, directory
        self.environment = {
            "LD_PRELOAD": str(directory / LIBRARY_NAME),
            "LD_LIBRARY_PATH": ":".join(map(str, server.library_dirs)),
        }

    def with_quirk(self, definition):
        """Puts quirks.c between the limiter and the driver."""
        source, shim = Path(__file__).with_name("quirks.c"), self.directory / "quirks.so"
        options = ["-shared", "-fPIC", f"-D{definition}", "-ldl"]
        subprocess.run(["cc", source, "-o", shim, *options], check=True)
        self.environment["LD_PRELOAD"] += f":{shim}"
        return self

    def start(self, *command, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, env=self.environment, text=True, **pipes, **options)
        self.server.cleanup.enter_context(process)
        self.server.cleanup.callback(process.kill)
        return process

    def start_probe(self, steps, **options):
        probe = native_path("workload/cardprobe")
        return self.start(probe, self.server.vendor, *steps.split(), **options)

    def probe(self, steps, **options):
        """Runs cardprobe to its end, or as far as `hold`, and returns its reports."""
        return reports(self.start_probe(steps, **options))

    def room_mib(self):
        """What one more process could get, beside its context."""
        return self.probe("fill 2")[0]["allocated_mib"]

    def free_mib(self):
        """The same, as that process is told."""
        return self.probe("info")[0]["free_mib"]

    def puppet(self, *, opened=True):
        ascend = self.server.vendor is Vendor.ASCEND
        script = Path(__file__).with_name("puppet.py")
        library = "libascendcl.so" if ascend else "libcuda.so.1"
        puppet = Puppet(self.start(sys.executable, "-IS", script, library))
        puppet.open(self.server.vendor, with_context=opened)
        return puppet


def reports(process):
    found = []
    for report in map(json.loads, process.stdout):
        if report["step"] == "hold":
            break
        found.append(report)
    else:
        assert process.wait() == 0
    return found


class Puppet:
    def __init__(self, process):
        self.process = process
        assert process.stdout.readline(), process.stderr.read()

    def open(self, vendor, *, with_context=True):
        ascend = vendor is Vendor.ASCEND
        self.call("aclInit" if ascend else "cuInit", 0)
        if with_context and ascend:
            self.must("aclrtSetDevice", 0)
        elif with_context:
            self.must("cuCtxSetCurrent", self.must("cuDevicePrimaryCtxRetain", OUT, 0))

    def call(self, function, *arguments):
        """Returns the code, and after it the outputs."""
        print(json.dumps([function, *arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or self.died())

    def died(self):
        raise AssertionError(f"status {self.process.wait()}: {self.process.stderr.read()}")

    def must(self, function, *arguments):
        code, *outputs = self.call(function, *arguments)
        assert code == 0, function
        return outputs[0] if len(outputs) == 1 else outputs

    def fill(self, function, *arguments):
        """Repeats an allocation until it fails, and returns the code and what was allocated."""
        held = []
        while (answer := self.call(function, *arguments))[0] == 0:
            held.append(answer[1])
        return answer[0], held


@contextlib.contextmanager
def running(model, directory, **options):
    with contextlib.ExitStack() as cleanup:
        yield Server(model, directory, cleanup, **options)
