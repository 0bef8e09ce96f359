"""Stands for a vendor's device plugin on a sandbox node: `vendor_plugin.py KIND [SOCKET]`.

Like the real ones it registers at its start and when kubelet's socket is new, and at no other time.
It shares no code with kubexpu. A line of input is its scheduler's choice of chips for the next
container, or `crash`. It stops at the end of its input.
"""

import os
import platform
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import pynvml

PLUGINS = Path("/var/lib/kubelet/device-plugins")
CHOICES = queue.Queue()


def field(number, *parts):
    """Protobuf's encoding of a string or a message."""
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size = bytes([len(body)]) if len(body) < 128 else bytes([len(body) % 128 + 128, len(body) >> 7])
    return bytes([number << 3 | 2]) + size + body


def strings(number, *values):
    return field(number, *(field(position, each) for position, each in enumerate(values, 1)))


def values_in(message):
    while message:
        size, start = (
            (message[1], 2) if message[1] < 128 else (message[1] - 128 + (message[2] << 7), 3)
        )
        yield message[start : start + size]
        message = message[start + size :]


class Nvidia:
    """With PASS_DEVICE_SPECS. It also mounts libcuda, as the vendor's runtime would."""

    resource, socket = "nvidia.com/gpu", "nvidia-gpu.sock"

    def __init__(self):
        pynvml.nvmlInit()
        gpus = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        self.minors = {
            pynvml.nvmlDeviceGetUUID(gpu): pynvml.nvmlDeviceGetMinorNumber(gpu) for gpu in gpus
        }
        self.ids = list(self.minors)

    def reply(self, uuids):
        nodes = ["nvidiactl", "nvidia-uvm", *(f"nvidia{self.minors[each]}" for each in uuids)]
        cuda = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libcuda.so.1")
        return (
            strings(1, "NVIDIA_VISIBLE_DEVICES", ",".join(uuids)),
            strings(2, str(cuda), str(cuda.resolve())),
            *(strings(3, f"/dev/{node}", f"/dev/{node}", "rw") for node in nodes),
        )


class Hami(Nvidia):
    """Ten ids for each GPU, none of which says what a container gets."""

    def __init__(self):
        super().__init__()
        self.ids = [f"{uuid}-{n}" for uuid in self.minors for n in range(10)]

    def reply(self, _):
        return super().reply(CHOICES.get(timeout=30))


class MindCluster:
    """With Volcano, whose choice replaces kubelet's, and Ascend Docker Runtime."""

    resource, socket = "huawei.com/Ascend910", "Ascend910.sock"

    def __init__(self):
        self.ids = [f"Ascend910-{node.name[7:]}" for node in Path("/dev").glob("davinci[0-9]*")]

    def reply(self, ids):
        taken = {each.removeprefix("Ascend910-") for each in ids}
        others = [each for each in CHOICES.get(timeout=30) if each not in taken]
        return [strings(1, "ASCEND_VISIBLE_DEVICES", ",".join(others[: len(ids)]))]


def serve(plugin):
    def list_and_watch(_, context):
        yield b"".join(strings(1, each, "Healthy") for each in plugin.ids)
        while context.is_active():
            time.sleep(0.2)

    def allocate(request, _):
        containers = ([each.decode() for each in values_in(ids)] for ids in values_in(request))
        return b"".join(field(1, *plugin.reply(ids)) for ids in containers)

    methods = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    handlers = [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)]
    server = grpc.server(ThreadPoolExecutor(8), handlers)
    server.add_insecure_port(f"unix:{PLUGINS / plugin.socket}")
    server.start()
    registration = field(1, "v1beta1") + field(2, plugin.socket) + field(3, plugin.resource)
    with grpc.insecure_channel(f"unix:{PLUGINS}/kubelet.sock") as channel:
        register = channel.unary_unary("/v1beta1.Registration/Register")
        register(registration, timeout=30, wait_for_ready=True)
    print("registered", flush=True)
    return server


def kubelets_socket():
    with suppress(OSError):
        return (PLUGINS / "kubelet.sock").stat().st_ctime_ns


def follow_kubelet(plugin):
    server = known = None
    while True:
        if kubelets_socket() not in (known, None):
            if server:
                server.stop(None).wait()
                time.sleep(1)  # So that kubexpu, which is quicker, must choose not to be first.
            known, server = kubelets_socket(), serve(plugin)
        time.sleep(0.1)


def main(kind, socket=None):
    plugin = {"nvidia": Nvidia, "hami": Hami, "mindcluster": MindCluster}[kind]()
    plugin.socket = socket or plugin.socket
    threading.Thread(target=follow_kubelet, args=[plugin], daemon=True).start()
    for line in sys.stdin:
        if line == "crash\n":
            os._exit(1)
        CHOICES.put(line.split())
    (PLUGINS / plugin.socket).unlink(missing_ok=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
