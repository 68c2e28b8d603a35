"""Times `init`, `doctor` and `ask` on 5 and 50 sources, and `ask` on 100 and 10,000 alerts.

Usage: doctor.py BINARY
Needs GNU `time`. Each source is a fake Alertmanager on loopback, and one in five hangs.
"""

import json
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from sources import timed


def alert(number: int) -> dict[str, object]:
    started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 - number % 1800))
    service = f"app{number // 10}"
    labels = {"alertname": f"Trouble{number % 40}", "service": service, "pod": f"{service}-{number}"}
    annotations = {"summary": f"{service} fails {number % 90}% of its requests"}
    return {"labels": labels, "annotations": annotations, "startsAt": started}


@contextmanager
def alertmanager(alerts: int) -> Iterator[str]:
    body = json.dumps([alert(number) for number in range(alerts)]).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"[]" if "filter=" in self.path else body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    binary = str(Path(sys.argv[1]).resolve())
    with alertmanager(10) as url, socket.create_server(("127.0.0.1", 0), backlog=256) as silent:
        hanging = f"http://127.0.0.1:{silent.getsockname()[1]}"
        for count in (5, 50):
            flags = [f"--source=alertmanager={url if it % 5 else hanging}" for it in range(count)]
            with tempfile.TemporaryDirectory() as home:
                for command in (["init", *flags], ["doctor"], ["ask"]):
                    output, cost = timed(binary, Path(home), command)
                    assert output, command
                    print(f"{count} sources, {command[0]}: {cost}")
    for count in (100, 1_000, 10_000):
        with alertmanager(count) as url, tempfile.TemporaryDirectory() as home:
            output, cost = timed(binary, Path(home), ["ask", "--alertmanager", url])
            assert output
            print(f"{count} alerts, ask: {cost}")


if __name__ == "__main__":
    main()
