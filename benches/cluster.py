"""Measures the metrics sweep on a real Prometheus that holds a synthetic Kubernetes cluster.

Usage: python3 benches/cluster.py target/release/sentinel [medium] [large] [slow]
Needs `prometheus`, `promtool` and GNU `time`.

The data has one fault for each value of the label `cluster`, so `--scope cluster=FAULT` selects a
fault. All other series have no such label and are in every scope. The question names nothing.
"""

import http.server
import json
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from sources import await_ready

END = 1_799_420_400
SAMPLE_TIMES = range(END - 70 * 60, END + 1, 60)
ONSET = END - 12 * 60
SLOW_REQUEST_SECONDS = 1.5
# The expected first suspect of each fault. No pack knows the metric of `unknown`.
EXPECTED_SUSPECTS = {
    "latency": "payments",
    "errors": "payments",
    "pool": "payments",
    "throttle": "payments",
    "lag": "mailer",
    "locks": "orders-db",
    "evictions": "redis",
    "unknown": "payments",
    "none": None,
}
# Packs ignore these. As in a kube-prometheus-stack install, they are most of the names.
PLATFORM_PREFIXES = [
    "alertmanager_cluster",
    "apiserver_storage",
    "etcd_debugging",
    "go_memstats",
    "kube_pod",
    "kubelet_runtime",
    "node_netstat",
    "prometheus_tsdb",
]
APPLICATION_PREFIXES = ["billing", "catalog", "ledger", "search", "shipping", "warehouse"]
APPLICATION_SUFFIXES = ["entries", "errors_total", "queue_depth", "runs_total", "latency_seconds"]


class HistoryWriter:
    """Writes series as OpenMetrics text. `faulty` replaces `normal` after ONSET."""

    def __init__(self, output: TextIO) -> None:
        self.output = output
        self.random = random.Random(1)

    def write(
        self,
        name: str,
        labels: str,
        normal: float,
        faulty: float | None = None,
        noise: float = 0.05,
    ) -> None:
        is_counter = name.endswith(("_total", "_sum", "_seconds_count"))
        total = 0.0
        for timestamp in SAMPLE_TIMES:
            value = faulty if faulty is not None and timestamp > ONSET else normal
            value *= 1 + self.random.uniform(-noise, noise)
            total = total + 60 * value if is_counter else value
            self.output.write(f"{name}{{{labels}}} {total:.9g} {timestamp}\n")

    def create_word(self) -> str:
        return "".join(self.random.choices("bcdfghjklmnpqrstvwxz", k=8))

    def write_service(self, name: str, fault: str | None = None) -> None:
        def select(value: float, *faults: str) -> float | None:
            return value if fault in faults else None

        scope = 'namespace="shop"' + (f',cluster="{fault}"' if fault else "")
        target = f'{scope},service="{name}",job="{name}"'
        container = f'{scope},pod="{name}-7d9f8b6c5d-x2k4p",container="{name}"'
        requests = "http_server_requests_seconds"
        self.write("up", target, 1, noise=0)
        self.write(f"{requests}_count", f'{target},status="200"', 20)
        self.write(f"{requests}_count", f'{target},status="500"', 0.01, select(12, "errors"))
        slow_total = select(50, "latency", "pool", "throttle")
        self.write(f"{requests}_sum", f'{target},status="200"', 1, slow_total)
        self.write("container_cpu_usage_seconds_total", container, 0.2)
        self.write("container_memory_working_set_bytes", container, 3e8, noise=0.01)
        if fault is None:
            return
        periods = "container_cpu_cfs_throttled_periods_total"
        self.write(periods, container, 0.1, select(9, "throttle"))
        self.write("container_cpu_cfs_periods_total", container, 10, noise=0)
        self.write("hikaricp_connections_pending", target, 0, select(80, "pool"))
        self.write("hikaricp_connections_active", target, 5, select(20, "pool"), noise=0)
        self.write("hikaricp_connections_max", target, 20, noise=0)
        self.write("warehouse_settlement_backlog", target, 30, select(9000, "unknown"))
        lag_labels = f'cluster="{fault}",consumergroup="mailer",job="kafka-exporter"'
        self.write("kafka_consumergroup_lag", lag_labels, 40, select(90_000, "lag"))
        database = f'{scope},service="orders-db",job="pg"'
        self.write("pg_locks_count", database, 8, select(900, "locks"))
        cache = f'{scope},service="redis",job="redis"'
        self.write("redis_evicted_keys_total", cache, 0, select(4000, "evictions"))

    def write_cluster(self, name_count: int, service_count: int) -> None:
        """A quarter of the names are applications' own, which only screening can rule out."""
        services = [f"svc{self.create_word()}" for _ in range(service_count - 1)]
        for service in services:
            self.write_service(service)
        for fault in EXPECTED_SUSPECTS:
            self.write_service("payments", fault)
        for index in range(name_count):
            if index % 4:
                prefix = self.random.choice(PLATFORM_PREFIXES)
                self.write(f"{prefix}_{self.create_word()}", f'job="{prefix}"', 7)
            else:
                prefix = self.random.choice(APPLICATION_PREFIXES)
                name = f"{prefix}_{self.create_word()}_{self.random.choice(APPLICATION_SUFFIXES)}"
                service = self.random.choice(services)
                self.write(name, f'namespace="shop",service="{service}",job="{service}"', 7)
        self.output.write("# EOF\n")


class CountingProxy(http.server.ThreadingHTTPServer):
    """Forwards to `upstream` after `delay_seconds`, and counts the requests."""

    def __init__(self, upstream: str, delay_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream = upstream
        self.delay_seconds = delay_seconds
        self.paths: list[str] = []


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    server: CountingProxy

    def forward(self) -> None:
        self.server.paths.append(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        time.sleep(self.server.delay_seconds)
        try:
            reply = urllib.request.urlopen(self.server.upstream + self.path, body or None, 60)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            content = reply.read()
            self.send_response(reply.status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content)

    do_GET = do_POST = forward

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve_cluster(name_count: int, service_count: int) -> Iterator[str]:
    """Yields the URL of a Prometheus that holds the cluster."""
    with tempfile.TemporaryDirectory() as directory:
        with (Path(directory) / "history.om").open("w") as output:
            HistoryWriter(output).write_cluster(name_count, service_count)
        backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history.om", "data"]
        subprocess.run(backfill, cwd=directory, check=True, capture_output=True)
        (Path(directory) / "prometheus.yml").write_text("{}")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            address = f"127.0.0.1:{listener.getsockname()[1]}"
        command = [
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--storage.tsdb.retention.time=20y",
            f"--web.listen-address={address}",
        ]
        with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as server:
            try:
                await_ready(f"http://{address}")
                yield f"http://{address}"
            finally:
                server.kill()


@dataclass
class Measurement:
    verdict: str
    first_suspect: str | None
    request_count: int
    seconds: float
    peak_mib: float
    # When the progress output last changed its first suspect.
    first_suspect_seconds: float


def measure_sweep(binary: str, url: str, fault: str, delay_seconds: float) -> Measurement:
    with tempfile.TemporaryDirectory() as home, CountingProxy(url, delay_seconds) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        usage_file, report_file = Path(home) / "usage", Path(home) / "report.json"
        command = [
            *["/usr/bin/time", "-o", str(usage_file), "-f", "%M", binary, "ask", "--json"],
            *["--no-llm", "--prometheus", f"http://127.0.0.1:{proxy.server_port}"],
            *["--at", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(END))],
            *["--scope", f"cluster={fault}", "What is wrong?"],
        ]
        started, shown_suspect, shown_seconds = time.monotonic(), "", 0.0
        with (
            report_file.open("w") as output,
            subprocess.Popen(
                command,
                env={"HOME": home},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                text=True,
            ) as process,
        ):
            for line in process.stderr or []:
                suspect = line.partition("suspects so far: ")[2].split(",")[0].strip()
                if suspect and suspect != shown_suspect:
                    shown_suspect, shown_seconds = suspect, time.monotonic() - started
        seconds = time.monotonic() - started
        proxy.shutdown()
        report = json.loads(report_file.read_text())
        return Measurement(
            verdict=report["verdict"],
            first_suspect=next((suspect["name"] for suspect in report["suspects"]), None),
            request_count=len(proxy.paths),
            seconds=seconds,
            peak_mib=int(usage_file.read_text().split()[-1]) / 1024,
            first_suspect_seconds=shown_seconds,
        )


def print_measurements(binary: str, url: str, title: str, delay_seconds: float = 0) -> None:
    print(title)
    for fault, expected in EXPECTED_SUSPECTS.items():
        result = measure_sweep(binary, url, fault, delay_seconds)
        grade = "right" if result.first_suspect == expected else f"WRONG ({result.first_suspect})"
        print(
            f"  {fault:10}{grade:8} {result.verdict:13}{result.request_count:4} requests"
            f"{result.seconds:6.1f} s{result.peak_mib:5.0f} MiB,"
            f" first suspect at {result.first_suspect_seconds:.1f} s",
            flush=True,
        )


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    binary = str(Path(sys.argv[1]).resolve())
    selected = set(sys.argv[2:]) or {"medium", "slow", "large"}
    if selected & {"medium", "slow"}:
        with serve_cluster(name_count=2_000, service_count=300) as url:
            if "medium" in selected:
                print_measurements(binary, url, "2,000 names, 300 services")
            if "slow" in selected:
                title = f"2,000 names, 300 services, {SLOW_REQUEST_SECONDS} s for each request"
                print_measurements(binary, url, title, SLOW_REQUEST_SECONDS)
    if "large" in selected:
        with serve_cluster(name_count=20_000, service_count=3_000) as url:
            print_measurements(binary, url, "20,000 names, 3,000 services")


if __name__ == "__main__":
    main()
