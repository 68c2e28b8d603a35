"""Plants one fault among 100,000 series of a real Prometheus, and times `ask` on it.

Usage: python3 benches/analyst.py target/release/sentinel [KEEP_DIR]
Needs `prometheus`, `promtool` and GNU `time`. KEEP_DIR keeps the database between runs.
For accuracy and time on recorded incidents, run `sentinel eval DIR`.
"""

import json
import random
import socket
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from sources import await_ready, timed

SERVICES, PODS, MINUTES = 200, 5, 60
NOW, NOW_TEXT = 1_741_080_600, "2025-03-04T09:30:00Z"
BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, float("inf")]
CULPRIT = 137
Sample = Callable[[int], float]


def added_delay(service: int, age: int) -> float:
    """Service n is called by service n // 3, so the culprit's delay climbs to the top."""
    victims = {CULPRIT // 3**hops: 0.6 / (hops + 1) for hops in range(6)}
    return victims.get(service, 0) if age < 8 else 0


def pod_series(service: int, pod: int) -> Iterator[tuple[str, bool, Sample]]:
    """A pod's hundred series: the name, whether it is a counter, and its value at an age."""
    place = f'namespace="shop",pod="app{service}-6d8f7c9b54-x2kq{"bcdfg"[pod]}"'
    app = f'{place},job="app{service}",service="app{service}"'

    def about(value: float) -> Sample:
        return lambda _: value * random.uniform(0.85, 1.15)

    def latency(age: int) -> float:
        return 0.03 * random.uniform(0.8, 1.2) + added_delay(service, age)

    def within(bound: float) -> Sample:
        return lambda age: 600 * min(1, bound / latency(age))

    yield f"up{{{app}}}", False, lambda _: 1
    for route in range(4):
        at = f'{app},route="/r{route}"'
        for bound in BOUNDS:
            le = str(bound).replace("inf", "+Inf")
            yield f'http_request_duration_seconds_bucket{{{at},le="{le}"}}', True, within(bound)
        yield f"http_request_duration_seconds_sum{{{at}}}", True, lambda age: 600 * latency(age)
        yield f"http_request_duration_seconds_count{{{at}}}", True, lambda _: 600
        for code, count in (("200", 590), ("404", 9), ("500", 1)):
            yield f'http_requests_total{{{at},code="{code}"}}', True, about(count)
    yield f"container_cpu_usage_seconds_total{{{place}}}", True, about(12)
    yield f"container_memory_working_set_bytes{{{place}}}", False, about(3e8)
    yield f"kube_pod_container_status_restarts_total{{{place}}}", True, lambda _: 0
    call = f'client="app{service // 3}",server="app{service}",replica="{pod}"'
    yield f"traces_service_graph_request_total{{{call}}}", True, about(600)
    for number in range(27):
        word = ("queue_depth", "cache_entries", "jobs_total")[number % 3]
        yield f"part{number}_{word}{{{app}}}", number % 3 == 2, about(40)


def backfill(home: Path) -> None:
    random.seed(1)
    with (home / "history.om").open("w") as out:
        for index in range(SERVICES * PODS):
            for name, is_counter, sample in pod_series(*divmod(index, PODS)):
                value = 0.0
                for age in range(MINUTES, -1, -1):
                    value = sample(age) + (value if is_counter else 0)
                    out.write(f"{name} {value:.2f} {NOW - age * 60}\n")
        out.write("# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history.om", "tsdb"]
    subprocess.run(command, cwd=home, check=True, capture_output=True)
    (home / "history.om").unlink()


def work_done(url: str) -> tuple[float, float]:
    """The API requests that the server has answered, and its CPU seconds."""
    with urllib.request.urlopen(f"{url}/metrics", timeout=30) as answer:
        lines = answer.read().decode().splitlines()

    def total(start: str, holding: str = "") -> float:
        return sum(float(it.split()[-1]) for it in lines if it.startswith(start) and holding in it)

    return total("prometheus_http_requests_total", "/api/v1/"), total("process_cpu_seconds_total")


def measure(binary: str, home: Path) -> None:
    if not (home / "tsdb").exists():
        backfill(home)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    url = f"http://{address}"
    (home / "prometheus.yml").write_text("")
    flags = ["--storage.tsdb.path=tsdb", "--storage.tsdb.retention.time=20y"]
    command = ["prometheus", *flags, f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL) as server:
        try:
            await_ready(url)
            for _ in range(3):
                before = work_done(url)
                ask = ["ask", "--json", "--no-llm", "--prometheus", url, "--at", NOW_TEXT]
                output, cost = timed(binary, home, ask)
                requests, cpu = (now - then for now, then in zip(work_done(url), before))
                report = json.loads(output)
                first = [suspect["name"] for suspect in report["suspects"][:1]]
                print(f"{report['verdict']} {first} (planted: app{CULPRIT}); {cost}; ", end="")
                print(f"{requests:.0f} requests, {cpu:.1f} s of the server's CPU")
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch).resolve()
        folder.mkdir(exist_ok=True)
        measure(str(Path(sys.argv[1]).resolve()), folder)
