"""Measures start-up, memory, request sizes and behaviour under failure, with a scripted model and
a real Prometheus that holds 400 series.

Usage: python3 benches/peer.py target/release/sentinel
Needs `prometheus`, `promtool` and GNU `time`. Exits 1 if a target is missed.
"""

import json
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from sources import await_ready

RUNS = 5
QUERIES = [
    "queue_depth",
    "rate(http_requests_total[5m])",
    "max_over_time(queue_depth[10m])",
    "increase(http_requests_total[10m])",
    "avg_over_time(queue_depth[5m])",
    "http_requests_total",
]

# From a request's number, its PromQL call; None is the answer, and an int an HTTP error.
Script = Callable[[int], str | int | None]


@dataclass
class Request:
    at: float
    body: bytes

    def offers(self, name: str) -> bool:
        tools = json.loads(self.body).get("tools", [])
        return any(tool["function"]["name"] == name for tool in tools)


@dataclass
class Run:
    started: float
    ended: float
    peak_mib: float
    requests: list[Request]
    answered_by: str


def write_history(file: Path, now: int) -> None:
    """Two metrics of 200 pods for an hour. One service's queue grows in the last ten minutes."""
    with file.open("w") as out:
        for name in ("queue_depth", "http_requests_total"):
            for pod in range(200):
                labels = f'service="app{pod % 20}",pod="app{pod % 20}-{pod}"'
                for tick in range(241):
                    faulty = pod % 20 == 3 and tick > 200
                    depth = (900 if faulty else 20) + (pod + tick) % 3
                    value = depth if name == "queue_depth" else tick * (100 + pod)
                    out.write(f"{name}{{{labels}}} {value} {now - (240 - tick) * 15}\n")
        out.write("# EOF\n")


def ask(binary: str, home: Path, flags: list[str], script: Script) -> Run:
    requests: list[Request] = []

    class Model(BaseHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append(Request(time.monotonic(), body))
            step = script(len(requests) - 1)
            self.send_response(step if isinstance(step, int) else 200)
            self.end_headers()
            function = {"name": "query_metrics", "arguments": json.dumps({"query": step})}
            call = {"tool_calls": [{"index": 0, "id": f"c{len(requests)}", "function": function}]}
            delta = call if isinstance(step, str) else {"content": "It is inconclusive."}
            event = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
            self.wfile.write(f"data: {event}\n\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        model = ["--llm", f"http://127.0.0.1:{server.server_port}/v1", "--model", "scripted"]
        timer = ["/usr/bin/time", "-o", str(home / "peak"), "-f", "%M"]
        started = time.monotonic()
        done = subprocess.run(
            [*timer, binary, "ask", "--json", *flags, *model], env={"HOME": str(home)},
            stdin=subprocess.DEVNULL, capture_output=True, check=True,
        )
        ended = time.monotonic()
        server.shutdown()
    peak = int((home / "peak").read_text()) / 1024
    return Run(started, ended, peak, requests, json.loads(done.stdout)["answered_by"])


def help_ms(binary: str) -> float:
    started = time.monotonic()
    subprocess.run([binary, "--help"], capture_output=True, check=True)
    return (time.monotonic() - started) * 1000


def row(name: str, value: float, target: float, unit: str, holds: bool = True) -> bool:
    met = value <= target and holds
    print(f"{name:<56}{value:>8.2f} {unit:<4} target {target:<5g}{'' if met else 'MISSED'}")
    return met


def measure(binary: str, run: Callable[[Script], Run], prometheus: subprocess.Popen[bytes]) -> bool:
    def calls(count: int) -> Script:
        return lambda number: QUERIES[number] if number < count else None

    def freezing(number: int) -> str | int | None:
        prometheus.send_signal(signal.SIGSTOP)
        return calls(5)(number)

    runs = [run(calls(6)) for _ in range(RUNS)]
    first = runs[0].requests[0].body
    to_first = statistics.median(one.requests[0].at - one.started for one in runs)
    sent = sum(len(request.body) for request in runs[0].requests)
    failed = run(lambda _: 500)
    hung = run(freezing)
    offered = [request.offers("query_metrics") for request in hung.requests]
    return all([
        row("--help", statistics.median(help_ms(binary) for _ in range(20)), 20, "ms"),
        row("Start to first request, with findings", to_first, 0.5, "s", b"1: app3" in first),
        row("Peak memory", max(one.peak_mib for one in runs), 45, "MiB"),
        row("First request", len(first) / 1000, 12, "kB"),
        row("Six calls over 200 series", sent / 1000, 100, "kB", len(runs[0].requests) == 7),
        row("Prometheus hangs, five calls, tool withdrawn",
            hung.ended - hung.started, 10, "s", offered[0] and not any(offered[1:])),
        row("Last model failure to built-in report",
            failed.ended - failed.requests[-1].at, 1, "s", failed.answered_by == "builtin"),
    ])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    binary, now = str(Path(sys.argv[1]).resolve()), int(time.time())
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        write_history(home / "history.om", now)
        backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history.om", "tsdb"]
        subprocess.run(backfill, cwd=home, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            address = f"127.0.0.1:{listener.getsockname()[1]}"
        (home / "prometheus.yml").write_text("{}")
        command = ["prometheus", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
        flags = ["--prometheus", f"http://{address}", "--at", at]
        with subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL) as server:
            try:
                await_ready(f"http://{address}")
                met = measure(binary, lambda script: ask(binary, home, flags, script), server)
            finally:
                server.kill()
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
