"""A kube-scheduler extender that refuses every node it is shown, in words that name the node.

It is shown the nodes that passed all filters, so the pod's condition comes to list them.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Refuser(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        nodes = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["NodeNames"]
        refused = {node: f"passed:{node}" for node in nodes}
        body = json.dumps({"NodeNames": [], "FailedAndUnresolvableNodes": refused}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Refuser)
    print("listening", flush=True)
    server.serve_forever()
