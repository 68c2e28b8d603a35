"""Times scenario folders, runbooks and capture on an input and on one ten times as large.

Usage: recorded.py BINARY [FOLDER_OF_SCENARIOS]
Needs GNU `time`.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

NOW = 1_700_000_000
MANIFEST = 'title = "t"\nquestion = "Why is the queue stuck?"\nnow = "2023-11-14T22:13:20Z"\nsince = "1h"\n'


def run(binary: str, home: Path, *args: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB."""
    env = {"HOME": str(home), "SENTINEL_DATA_DIR": str(home / "data")}
    started = time.perf_counter()
    null = subprocess.DEVNULL
    # A child of Python starts with Python's own peak.
    timer = ["/usr/bin/time", "--format=%M", f"--output={home / 'peak'}"]
    child = subprocess.Popen([*timer, binary, *args], env=env, stdin=null, stdout=null, stderr=null)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, args
    peak = int((home / "peak").read_text()) / 1024
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def series(folder: Path, count: int) -> None:
    (folder / "metrics").mkdir()
    with (folder / "metrics/all.om").open("w") as out:
        for number in range(count):
            name = ["request_seconds", "requests_total", "memory_bytes", "queue_depth"][number % 4]
            labels = f'service="s{number // 40}",instance="i{number // 4}"'
            for tick in range(121):
                value = tick * 30 if name.endswith("total") else random.uniform(1, 1.2)
                out.write(f"{name}{{{labels}}} {value:.3f} {NOW - 3600 + tick * 30}\n")


def spans(folder: Path, count: int) -> None:
    (folder / "traces").mkdir()
    with (folder / "traces/all.jsonl").open("w") as out:
        for trace in range(1, count // 5 + 1):
            start = (NOW - random.randrange(1, 3600)) * 10**9
            resources = []
            for depth in range(5):
                span = {
                    "traceId": f"{trace:032x}",
                    "spanId": f"{trace * 8 + depth:016x}",
                    "parentSpanId": f"{trace * 8 + depth - 1:016x}" if depth else "",
                    "name": f"GET /{trace % 7}",
                    "startTimeUnixNano": str(start + depth * 10**6),
                    "endTimeUnixNano": str(start + (20 - depth) * 10**6),
                }
                service = {"key": "service.name", "value": {"stringValue": f"s{depth}"}}
                resource = {"attributes": [service]}
                resources.append({"resource": resource, "scopeSpans": [{"spans": [span]}]})
            out.write(json.dumps({"resourceSpans": resources}) + "\n")


def runbooks(folder: Path, count: int) -> None:
    series(folder, 4)
    (folder / "runbooks").mkdir()
    words = ["".join(random.choices("abcdefghijklmnop", k=7)) for _ in range(20_000)]
    for number in range(count):
        title, body = " ".join(random.choices(words, k=3)), " ".join(random.choices(words, k=400))
        (folder / f"runbooks/{number}.md").write_text(f"# {title}\nA queue.\n## Mitigation\n{body}\n")


def show(what: str, figures: tuple[float, float, float]) -> None:
    print("{:<28}{:7.2f} s wall {:7.2f} s CPU {:6.0f} MiB".format(what, *figures))


def scenarios(sizes: dict[Callable[[Path, int], None], int]) -> Iterator[tuple[str, Path]]:
    """What each writer makes at its size, and at ten times that."""
    for write, small in sizes.items():
        for count in (small, small * 10):
            with tempfile.TemporaryDirectory() as name:
                (Path(name) / "scenario.toml").write_text(MANIFEST)
                write(Path(name), count)
                yield f"{count} {write.__name__.replace('_', ' ')}", Path(name)


def main() -> None:
    random.seed(1)
    binary = str(Path(sys.argv[1]).resolve())
    for what, home in scenarios({series: 2_000, spans: 50_000, runbooks: 300}):
        show(f"ask, {what}", run(binary, home, "ask", "--scenario", str(home)))
        show("  capture", run(binary, home, "capture", "--output", f"{home}/frozen"))
        show("  replay", run(binary, home, "ask", "--scenario", f"{home}/frozen"))
    for root in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as name:
            folders = [str(manifest.parent) for manifest in Path(root).glob("*/scenario.toml")]
            runs = [run(binary, Path(name), "ask", "--scenario", folder) for folder in folders]
        for word, pick in (("median", statistics.median), ("worst", max)):
            wall, cpu, memory = (pick(column) for column in zip(*runs))
            show(f"{len(runs)} scenarios, {word}", (wall, cpu, memory))


if __name__ == "__main__":
    main()
