"""Times the terminal UI in a pseudo-terminal: its first frame, its keys, and doing nothing.

Usage: python3 benches/tui.py target/release/sentinel
Linux only: it reads CPU time from /proc.
"""

import copy
import fcntl
import json
import os
import pty
import select
import socket
import sqlite3
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from crowded import alerts, stamp

# Each frame ends by hiding the cursor.
END_OF_FRAME = b"\x1b[?25l"
UP, DOWN = "\x1b[A", "\x1b[B"
PAGE_UP, PAGE_DOWN, ESCAPE, BACKSPACE = "\x1b[5~", "\x1b[6~", "\x1b", "\x7f"


class Ui:
    def __init__(self, command: list[str], home: Path) -> None:
        self.terminal, child_side = pty.openpty()
        fcntl.ioctl(child_side, termios.TIOCSWINSZ, struct.pack("4H", 60, 200, 0, 0))
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command, env=environment(home), cwd=home, start_new_session=True,
            stdin=child_side, stdout=child_side, stderr=child_side,
        )
        os.close(child_side)

    def read(self, seconds: float, until: bytes | None = None) -> bytes:
        output, deadline = b"", time.perf_counter() + seconds
        while until is None or until not in output:
            left = deadline - time.perf_counter()
            if left <= 0 or not select.select([self.terminal], [], [], left)[0]:
                if until is not None:
                    sys.exit(f"the UI never wrote {until!r}")
                break
            output += os.read(self.terminal, 1 << 16)
        return output

    def cpu_ms(self) -> float:
        """Of the thread that draws."""
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e6

    def press(self, key: str) -> tuple[float, float]:
        """The wall and CPU milliseconds from a key to the end of its frame."""
        self.read(0.03)
        cpu, start = self.cpu_ms(), time.perf_counter()
        os.write(self.terminal, key.encode())
        self.read(30, END_OF_FRAME)
        wall = (time.perf_counter() - start) * 1000
        self.read(0.01)
        return wall, self.cpu_ms() - cpu

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


def environment(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "SENTINEL_DATA_DIR": str(home / "data")}


def spread(values: list[float]) -> str:
    return f"median {statistics.median(values):5.1f}, worst {max(values):5.1f} ms"


def first_frame(binary: str, home: Path) -> None:
    with socket.create_server(("127.0.0.1", 0), backlog=512) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        flags = ["--prometheus", url, "--alertmanager", url, "--llm", url, "--model", "silent"]
        times = []
        for _ in range(20):
            ui = Ui([binary, *flags], home)
            ui.read(30, b"Alerts")
            times.append((time.perf_counter() - ui.started) * 1000)
            ui.close()
    print(f"first frame, every source hanging: {spread(times)}")


def inflate(binary: str, home: Path, most_events: int, log_lines: int) -> None:
    """Repeats a real run's events, and ends with one search that kept every log line."""
    subprocess.run([binary, "demo", "--json"], env=environment(home), capture_output=True, check=True)
    store = sqlite3.connect(home / "data" / "sentinel.db")
    rows = store.execute("SELECT investigation, version, body FROM events ORDER BY seq").fetchall()
    run: list[dict[str, Any]] = [json.loads(body) for _, _, body in rows]
    events, evidence = run[:1], 0
    while len(events) < most_events:
        shift = len(events) - 1
        for event in copy.deepcopy(run[1:]):
            if "ended" in event["kind"]:
                event["kind"]["ended"]["began"] += shift
            if "gathered" in event["kind"]:
                evidence += 1
                event["kind"]["gathered"]["id"] = f"E{evidence}"
            events.append(event)

    def data(event: dict[str, Any]) -> Any:
        return event["kind"].get("gathered", {}).get("observation", {}).get("data", {})

    search = copy.deepcopy(next(event for event in run if "patterns" in data(event)))
    summary = data(search)["patterns"] | {"total_lines": log_lines}
    examples = [pattern["example"] for pattern in summary["patterns"]]
    lines = [dict(examples[number % len(examples)]) for number in range(log_lines)]
    for number, line in enumerate(lines):
        line["message"] += f" request={number}"
    gathered = search["kind"]["gathered"]
    gathered["id"] = f"E{evidence + 1}"
    gathered["observation"]["request"]["query"] = {"kind": "logs", "spl": "*"}
    gathered["observation"]["data"] = {"logs": {"lines": lines, "summary": summary}}
    with store:
        store.execute("DELETE FROM events")
        for seq, event in enumerate([*events, search]):
            body = json.dumps(event | {"seq": seq})
            store.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (rows[0][0], seq, rows[0][1], body))
    store.close()
    print(f"loaded: {len(events) + 1} events, {evidence + 1} evidence, {log_lines} log lines in one")


def time_keys(ui: Ui, tasks: dict[str, list[str]]) -> None:
    for task, keys in tasks.items():
        wall, cpu = zip(*map(ui.press, keys))
        print(f"key to frame, {task:<27} wall {spread(list(wall))}; CPU {spread(list(cpu))}")


def alert_storm(binary: str, home: Path, size: int) -> None:
    """The start screen, on a static server that stands in for Alertmanager."""
    alerts(home, size)
    (home / "api/v2").mkdir(parents=True)
    (home / "alerts.json").rename(home / "api/v2/alerts")
    (home / "api/v2/status").write_text('{"versionInfo": {}, "cluster": {}}')

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(home))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        ui = Ui([binary, "--alertmanager", url, "--at", stamp(0)], home)
        ui.read(120, b"PodTrouble")
        time_keys(ui, {f"{size} alerts": [DOWN, UP] * 5 + ["/", *"s12-"]})
        ui.close()
        server.shutdown()


def keys_and_idling(binary: str, home: Path, size: int) -> None:
    inflate(binary, home, size, size * 10)
    ui = Ui([binary, "resume"], home)
    ui.read(120, b"CAUSE")
    while ui.read(2):
        pass
    print(f"resume: {ui.cpu_ms():.0f} ms of the drawing thread's CPU")
    there_and_back = ([PAGE_UP] * 3 + [PAGE_DOWN] * 2) * 3
    tasks = {
        "suspects and charts": ["j", "j", "k", "k"] * 5,
        "the conversation": ["\t", *there_and_back],
        "the timeline": ["3", *there_and_back, "/", *"slow", ESCAPE],
        "the evidence list": ["2", *"j" * 20, "G"],
        "the log lines": ["\r", *[PAGE_DOWN] * 20, "G", *[PAGE_UP] * 5],
        "filtering the log lines": ["/", *"request=4242", *[BACKSPACE] * 12, *"nowhere", ESCAPE],
        "typing a question": ["1", "a", *"why_is_it_slow?", ESCAPE],
        "zoom, help, chaos, history": [*"zz??ccHH"],
        "a note, status, postmortem": [*"nseen\rup\r"],
    }
    time_keys(ui, tasks)
    ui.read(1)
    before, frames = ui.cpu_ms(), ui.read(20).count(END_OF_FRAME)
    # A probe may still change a latency, and a minute may pass.
    print(f"20 s untouched: {frames} frames, {ui.cpu_ms() - before:.1f} ms CPU")
    ui.close()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    binary = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as home:
        first_frame(binary, Path(home))
    for size in (1_000, 10_000):
        for benchmark in (keys_and_idling, alert_storm):
            with tempfile.TemporaryDirectory() as home:
                benchmark(binary, Path(home), size)


if __name__ == "__main__":
    main()
