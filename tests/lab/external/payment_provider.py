"""A third-party HTTPS API with no telemetry. Usage: PORT CONTROL_FILE.

The JSON control file is read for each connection, and sets `certificate`, `delay_seconds`
and `error_ratio`.
"""

import contextlib
import json
import random
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class ChargeHandler(BaseHTTPRequestHandler):
    def setup(self) -> None:
        self.control = json.loads(Path(sys.argv[2]).read_text())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.control["certificate"])
        self.request = context.wrap_socket(self.request, server_side=True)
        super().setup()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(self.control["delay_seconds"] * random.uniform(0.6, 1.4))
        body = json.dumps({"approved": random.random() > 0.04}).encode()
        with contextlib.suppress(OSError):
            self.send_response(503 if random.random() < self.control["error_ratio"] else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), ChargeHandler).serve_forever()
