"""Times the analyst on crowds: alerts, failing services, changes, metric names and steps.

Usage: python3 benches/crowded.py target/release/sentinel
"""

import json
import random
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from peer import ask
from recorded import MANIFEST, NOW, run, scenarios, series, show


def stamp(ago: int) -> str:
    return datetime.fromtimestamp(NOW - ago, UTC).isoformat()


def alerts(folder: Path, count: int) -> None:
    series(folder, 40)
    storm = [
        {
            "labels": {
                "alertname": f"PodTrouble{number % 3}",
                "severity": "critical",
                "service": f"s{number // 20}",
                "pod": f"s{number // 20}-{number}",
            },
            "annotations": {"summary": f"Pod {number} is not ready"},
            "startsAt": stamp(random.randrange(60, 900)),
            "endsAt": stamp(-600),
            "status": {"state": "active", "silencedBy": [], "inhibitedBy": []},
        }
        for number in range(count)
    ]
    (folder / "alerts.json").write_text(json.dumps(storm))


def failing_services(folder: Path, count: int) -> None:
    """Each blames another, as in an outage of the network."""
    (folder / "logs").mkdir()
    with (folder / "logs/all.log").open("w") as out:
        for ago in range(3600, 0, -30):
            for number in range(count):
                said = ("error", f"no route to app{number // 2}") if ago < 600 else ("info", "served")
                line = {"time": stamp(ago), "service": f"app{number}", "level": said[0], "msg": said[1]}
                out.write(json.dumps(line) + "\n")


def changes(folder: Path, count: int) -> None:
    series(folder, 40)
    with (folder / "changes.jsonl").open("w") as out:
        for number in range(count):
            at = stamp(random.randrange(3600))
            change = {"at": at, "kind": "deploy", "service": f"s{number % 500}", "summary": f"v{number}"}
            out.write(json.dumps(change) + "\n")


def metric_names(folder: Path, count: int) -> None:
    (folder / "metrics").mkdir()
    endings = ["latency_seconds", "errors_total", "queue_size", "queue_max", "entries"]
    with (folder / "metrics/all.om").open("w") as out:
        for number in range(count):
            name = f"part{number // 5}_{endings[number % 5]}"
            for ago in range(3600, 0, -120):
                out.write(f'{name}{{job="app"}} 1 {NOW - ago}\n')


def steps(binary: str, home: Path, count: int) -> None:
    """A scripted model that asks something new at each step."""
    (home / "scenario.toml").write_text(MANIFEST)
    series(home, 40)
    (home / "config.toml").write_text(f"[limits]\nsteps = {count}\n")
    flags = ["--scenario", str(home), "--config", str(home / "config.toml")]
    done = ask(binary, home, flags, lambda step: f"queue_depth + {step}" if step < count else None)
    largest = max(len(request.body) for request in done.requests) / 1000
    took = f"{done.ended - done.started:.2f} s wall, {done.peak_mib:.0f} MiB"
    print(f"{len(done.requests) - 1} steps: {took}, largest request {largest:.0f} kB")


def main() -> None:
    random.seed(1)
    binary = str(Path(sys.argv[1]).resolve())
    for what, home in scenarios(
        {alerts: 1_000, failing_services: 200, changes: 1_000, metric_names: 1_000}
    ):
        show(what, run(binary, home, "ask", "--scenario", str(home)))
    for count in (12, 120):
        with tempfile.TemporaryDirectory() as name:
            steps(binary, Path(name), count)


if __name__ == "__main__":
    main()
