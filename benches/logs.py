"""Times the log sweep against Drain3 and a term search against ripgrep, on files and OpenSearch.

    python benches/logs.py files BINARY FOLDER [--megabytes 1000] [--drain-python PYTHON]
    python benches/logs.py opensearch BINARY URL [--lines 1000000]
    python benches/logs.py growth BINARY FOLDER

The logs are generated from a fixed seed. The binary is driven through `ask` and `mcp`.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

END = datetime(2026, 3, 17, 4, tzinfo=timezone.utc)
WINDOW = ["--at", "2026-03-17T04:00:00Z", "--since", "1h"]
SERVICES = ["cart", "checkout", "ledger", "search", "gateway", "mailer"]
VERBS = ["loaded", "stored", "evicted", "renewed", "validated", "queued"]
NOUNS = ["basket", "invoice", "lease", "coupon", "shipment"]
TAILS = ["{n} for customer {hex} in {ms}ms", "{hex} on 10.2.{ms}.7:8080 after {n} attempts, trace_id="]
DRAIN = """
import itertools, sys, time
from drain3 import TemplateMiner
miner, lines = TemplateMiner(), 0
start = time.process_time()
for line in itertools.islice(open(sys.argv[1]), 200_000):
    miner.add_log_message(line.rstrip())
    lines += 1
print(lines / (time.process_time() - start))
"""


@dataclass
class Cost:
    wall: float
    cpu: float
    mebibytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU, {self.mebibytes:.0f} MiB"


def measure(command: list[str], requests: list[dict[str, object]] | None = None) -> Cost:
    """Runs the command. With `requests`, it is an MCP server, and each is sent in turn."""
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "SENTINEL_DATA_DIR": home, "XDG_CONFIG_HOME": home, "TZ": "UTC"}
        # A child's own peak starts at this script's, which it is forked from; GNU time is small.
        peak = Path(home, "peak")
        command = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={peak}", *command]
        start = time.perf_counter()
        child = subprocess.Popen(
            command, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert child.stdin and child.stdout
        output = ""
        for request in requests or []:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=child.stdin, flush=True)
            output = child.stdout.readline() if "id" in request else ""
        child.stdin.close()
        output += child.stdout.read()
        _, _, usage = os.wait4(child.pid, 0)
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024, output)


def events(count: int) -> Iterator[tuple[str, str, str, str]]:
    """Time, service, level and message: sixty routine patterns, a late error and one fatal line."""
    rng = random.Random(1)
    seconds = [(END - timedelta(seconds=3600 - second)).strftime("%Y-%m-%dT%H:%M:%S") for second in range(3600)]
    routine = [
        (
            rng.choice(SERVICES),
            f"{rng.choice(VERBS)} {rng.choice(NOUNS)}",
            rng.choice(TAILS).format(n=rng.randrange(10**6), hex=f"{rng.getrandbits(48):012x}", ms=rng.randrange(250)),
        )
        for _ in range(100_003)
    ]
    for index in range(count):
        second, millis = divmod(index * 3_600_000 // count, 1000)
        at, (service, action, tail) = f"{seconds[second]}.{millis:03}Z", routine[index % len(routine)]
        if tail.endswith("="):
            tail += f"{index // 8 * 7919:032x}"
        if index == count * 9 // 10:
            yield at, "ledger", "FATAL", "journal checksum mismatch"
        elif index > count * 0.8 and index % 50 == 0:
            yield at, "ledger", "ERROR", f"connection pool exhausted, {tail}"
        else:
            yield at, service, "INFO", f"{action} {tail}"


def sweep(command: list[str]) -> Cost:
    cost = measure([*command, "ask", "--no-llm", "--json", *WINDOW])
    evidence = next(item for item in json.loads(cost.output)["evidence"] if "patterns" in item["query"])
    assert "journal checksum mismatch" in evidence["digest"], evidence
    print(f"  sweep: {cost}; {evidence['outcome']}, {evidence['digest'].splitlines()[0]}")
    return cost


def search(command: list[str], query: str) -> Cost:
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    requests: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "search_logs", "arguments": {"query": query}}},
    ]
    return measure([*command, "mcp", *WINDOW], requests)


def files(binary: str, folder: Path, megabytes: int, drain_python: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    layouts = {
        "plain": ("{0} {2} [{1}] {3}\n", 121),
        "json": ('{{"time":"{0}","level":"{2}","service":"{1}","msg":"{3}"}}\n', 163),
    }
    for name, (layout, width) in layouts.items():
        file, count = folder / f"{name}-{megabytes}.log", megabytes * 10**6 // width
        if not file.exists():
            with file.open("w") as out:
                out.writelines(layout.format(*event) for event in events(count))
        print(f"{name}: {count} lines, {file.stat().st_size / 1e6:.0f} MB")
        command = [binary, "--logs", str(file)]
        ours, drain = sweep(command), float(measure([drain_python, "-c", DRAIN, str(file)]).output)
        print(f"  Drain3: {drain:.0f} lines a second; ours {count / ours.wall / drain:.1f}x, {count / ours.cpu / drain:.1f}x on one core")
        for term in ["checksum", "exhausted"]:
            found, rg = search(command, term), measure(["rg", "--no-config", "-iw", term, str(file)])
            assert f"{len(rg.output.splitlines())} line" in found.output, found.output
            print(f"  {term}: {found}; ripgrep {rg}; {found.wall / rg.wall:.1f}x its time, {found.cpu / rg.cpu:.1f}x its CPU")


def word(number: int) -> str:
    """A different word for each number, which no miner can take for a value by its looks."""
    return "".join(chr(ord(digit) - ord("0") + ord("k")) for digit in str(number))


def growth(binary: str, folder: Path) -> None:
    """Makes one thing at a time ten times larger."""

    def routine(count: int) -> Iterator[str]:
        return ("{0} {2} [{1}] {3} user=u{4}\n".format(*event, n % 50) for n, event in enumerate(events(count)))

    def each(text: Callable[[int], str], count: int) -> dict[str, Iterable[str]]:
        return {"app.log": (f"2026-03-17T03:30:00Z {text(n)}\n" for n in range(count))}

    def spread(count: int) -> dict[str, Iterable[str]]:
        lines = list(routine(500))
        return {f"{word(n)}.log": lines for n in range(count)}

    shapes: dict[str, tuple[int, Callable[[int], dict[str, Iterable[str]]]]] = {
        "lines": (100_000, lambda size: {"app.log": routine(size)}),
        "gzipped lines": (100_000, lambda size: {"app.log.gz": routine(size)}),
        "files": (100, spread),
        "patterns": (2_000, lambda size: each(lambda n: "ERROR " + " ".join(word(n % size * k) for k in (3, 5, 7)), 200_000)),
        "services": (20_000, lambda size: each(lambda n: f"host {word(n % size)}[1]: ready user=u1", 200_000)),
        "users": (10_000, lambda size: each(lambda n: f"INFO signed in user=u{n % size}", 200_000)),
        "words in a line": (10_000, lambda size: each(lambda n: f"ERROR {word(n)} " + "item=a1 " * size + "user=u1", 100)),
    }
    for shape, (small, make) in shapes.items():
        costs: dict[str, list[Cost]] = {}
        for size in (small, small * 10):
            place = folder / f"{shape}-{size}".replace(" ", "-")
            if not place.exists():
                place.mkdir(parents=True)
                for name, lines in make(size).items():
                    with gzip.open(place / name, "wt", 1) if name.endswith(".gz") else (place / name).open("w") as out:
                        out.writelines(lines)
            source = [binary, "--logs", str(place)]
            for job, cost in {
                "ask": measure([*source, "ask", "--no-llm", "--json", *WINDOW]),
                "stats by": search(source, "* | stats count by user"),
                "no match": search(source, "absent"),
                "patterns": measure([binary, "patterns", str(place)]),
                "--assign": measure([binary, "patterns", "--assign", *map(str, place.iterdir())]),
            }.items():
                assert cost.output, (shape, job)
                cost.output = ""
                costs.setdefault(job, []).append(cost)
        print(f"{small} {shape}, then ten times as many")
        for job, (few, many) in costs.items():
            print(f"  {job}: {few.cpu:.2f} to {many.cpu:.2f} s of CPU, {few.mebibytes:.0f} to {many.mebibytes:.0f} MiB")


def opensearch(binary: str, url: str, count: int) -> None:
    def post(path: str, body: str) -> str:
        request = urllib.request.Request(url + path, body.encode(), {"content-type": "application/json"})
        with urllib.request.urlopen(request) as answer:
            return str(answer.read().decode())

    index = f"bench-{count}"
    if json.loads(post(f"/{index}*/_count", "{}"))["count"] == 0:
        batch = []
        for number, event in enumerate(events(count), 1):
            batch += ['{"index":{}}', json.dumps(dict(zip(["@timestamp", "service", "level", "message"], event)))]
            if number % 20_000 == 0 or number == count:
                assert "true" not in post(f"/{index}/_bulk?filter_path=errors", "\n".join(batch) + "\n")
                batch = []
        post(f"/{index}/_refresh", "")
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print(f'[[source]]\nname = "logs"\nkind = "opensearch"\nurl = "{url}"\nindex = "{index}"', file=config, flush=True)
        for _ in range(3):
            post(f"/{index}/_cache/clear", "")
            sweep([binary, "--config", config.name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["files", "growth", "opensearch"])
    parser.add_argument("binary")
    parser.add_argument("place", help="a folder for the generated files, or OpenSearch's URL")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--drain-python", default="python3", help="a Python that has drain3")
    arguments = parser.parse_args()
    if arguments.what == "files":
        files(arguments.binary, Path(arguments.place), arguments.megabytes, arguments.drain_python)
    elif arguments.what == "growth":
        growth(arguments.binary, Path(arguments.place))
    else:
        opensearch(arguments.binary, arguments.place, arguments.lines)


if __name__ == "__main__":
    main()
