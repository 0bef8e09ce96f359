"""Stands for the vendors' exporters, which need real cards: `exporter.py PORT...`."""

import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WITHOUT_CARDS, WITH_SLOW_CLOCK = "10.200.1.7", "10.200.1.8"

PAGE = """\
DCGM_FI_DEV_GPU_UTIL{{gpu="0",namespace="lab",pod="notebook",container="main"}} 40
DCGM_FI_DEV_GPU_UTIL{{gpu="1",namespace="",pod="",container=""}} 0
npu_chip_info_utilization{{id="0",namespace="lab",pod_name="train"}} 70 {milliseconds}
kubexpu_chip_healthy{{chip="GPU-0"}} 1
"""


class Exporter(BaseHTTPRequestHandler):
    def do_GET(self):
        address = self.connection.getsockname()[0]
        now = time.time() - (600 if address == WITH_SLOW_CLOCK else 0)
        cards = "" if address == WITHOUT_CARDS else PAGE.format(milliseconds=int(now * 1000))
        self.send_response(200 if self.path == "/metrics" else 404)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(f"go_goroutines 9\n{cards}".encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    for port in sys.argv[1:]:
        threading.Thread(
            target=ThreadingHTTPServer(("", int(port)), Exporter).serve_forever
        ).start()
    threading.Event().wait()
