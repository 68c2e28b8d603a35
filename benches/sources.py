"""Times `doctor` and `ask` against a real Prometheus that holds many series.

Usage: python3 benches/sources.py target/release/sentinel [SERIES...]
Needs `prometheus`, `promtool` and GNU `time`.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

METRICS = 100
SERVICES = 50


def write_history(file: Path, series: int, now: int) -> None:
    """Half an hour at one sample a minute. One service's queue grows in the last ten."""
    with file.open("w") as out:
        for index in range(series):
            metric, pod = index % METRICS, index // METRICS
            service = f"app{pod % SERVICES}"
            name = "queue_depth" if metric == 0 else f"worker_{metric}_memory_bytes"
            labels = f'service="{service}",pod="{service}-{pod}",shard_{metric % 60}="a"'
            for age in range(30, -1, -1):
                faulty = metric == 0 and service == "app3" and age < 10
                value = (900 if faulty else 20) + (index + age) % 3
                out.write(f"{name}{{{labels}}} {value} {now - age * 60}\n")
        out.write("# EOF\n")


def await_ready(url: str) -> None:
    for _ in range(600):
        try:
            urllib.request.urlopen(f"{url}/-/ready", timeout=5).close()
            return
        except OSError:
            time.sleep(0.1)
    sys.exit("Prometheus did not start")


def timed(binary: str, home: Path, arguments: list[str]) -> tuple[str, str]:
    """The command's output, and what it cost."""
    cost = home / "cost"
    timer = ["/usr/bin/time", "-o", str(cost), "-f", "%e s wall, %U+%S s CPU, %M KiB"]
    done = subprocess.run(
        [*timer, binary, *arguments], env={"HOME": str(home)}, stdin=subprocess.DEVNULL,
        capture_output=True, text=True, check=False,
    )
    return done.stdout, cost.read_text().splitlines()[-1]


def measure(binary: str, series: int, home: Path) -> None:
    now = int(time.time())
    write_history(home / "history.om", series, now)
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history.om", "tsdb"]
    subprocess.run(backfill, cwd=home, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    (home / "prometheus.yml").write_text("{}")
    flags = ["--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *flags], cwd=home, stderr=subprocess.DEVNULL) as server:
        try:
            await_ready(f"http://{address}")
            at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
            source = ["--prometheus", f"http://{address}", "--at", at, "--json"]
            output, cost = timed(binary, home, ["doctor", *source])
            found = json.loads(output)["checks"][0]["found"][1]
            print(f"{series} series, doctor: {cost}; found {found}")
            output, cost = timed(binary, home, ["ask", *source])
            suspects = [suspect["name"] for suspect in json.loads(output)["suspects"]]
            print(f"{series} series, ask: {cost}; suspects {suspects[:3]} (app3 is right)")
        finally:
            server.kill()


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for series in map(int, sys.argv[2:] or ["400", "100000"]):
        with tempfile.TemporaryDirectory() as home:
            measure(str(Path(sys.argv[1]).resolve()), series, Path(home))


if __name__ == "__main__":
    main()
