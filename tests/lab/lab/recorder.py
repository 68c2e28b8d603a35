"""Writes the stack's telemetry as a scenario directory (see docs/scenarios.md)."""

import gzip
import json
import math
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from lab.repository import format_timestamp
from lab.stack import LAB_DIRECTORY, Stack

WINDOW_MINUTES = 20


@dataclass(frozen=True)
class Snapshot:
    """The state that cannot be queried later. All of it precedes `end_time`."""

    end_time: int
    alerts: bytes
    targets: list[dict[str, object]]
    changes: list[dict[str, object]]
    file_sizes: dict[Path, int]


def write_toml(path: Path, table: Mapping[str, object]) -> None:
    """Writes strings, booleans and lists of strings, for which JSON syntax is valid TOML."""
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()))


def write_json_lines(path: Path, rows: Iterable[object]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_gzip(path: Path, content: bytes, level: int = 5) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, level, mtime=0))


class Recorder:
    def __init__(self, stack: Stack, output_directory: Path, includes_traces: bool) -> None:
        self.stack = stack
        self.output_directory = output_directory
        self.includes_traces = includes_traces
        # Accumulated, because Prometheus drops the metadata of a target that exposes nothing.
        self.metric_types: dict[str, str] = {}

    def query_prometheus(self, endpoint: str, **parameters: object) -> Any:
        path = f"/api/v1/{endpoint}?{urlencode(parameters)}"
        return json.loads(self.stack.fetch_body("prometheus", path))["data"]

    def update_metric_types(self) -> None:
        for family, entries in self.query_prometheus("metadata").items():
            self.metric_types[family] = entries[0]["type"]

    def take_snapshot(self) -> Snapshot:
        state = self.stack.state_directory
        paths = [*state.glob("log/*/*"), *(state.glob("traces/*") if self.includes_traces else ())]
        file_sizes = {path: path.stat().st_size for path in paths}
        alerts = self.stack.fetch_body("alertmanager", "/api/v2/alerts")
        targets = [
            {
                "labels": target["labels"],
                "up": target["health"] == "up",
                "last_error": target["lastError"],
            }
            for target in self.query_prometheus("targets")["activeTargets"]
        ]
        changes = self.stack.repository.list_changes()
        end_time = math.ceil(time.time())
        time.sleep(max(0, end_time - time.time()))
        return Snapshot(end_time, alerts, targets, changes, file_sizes)

    def write_scenario(
        self,
        name: str,
        question: str,
        truth: Mapping[str, object],
        injection: Mapping[str, object],
        snapshot: Snapshot,
    ) -> None:
        """Creates `name` in the output directory atomically."""
        directory = self.output_directory / f".{name}.partial"
        shutil.copytree(LAB_DIRECTORY / "runbooks", directory / "runbooks", dirs_exist_ok=True)
        scenario = {
            "title": "Shop",
            "question": question,
            "now": format_timestamp(snapshot.end_time),
            "since": f"{WINDOW_MINUTES}m",
        }
        write_toml(directory / "scenario.toml", scenario)
        write_toml(directory / "expected.toml", truth)
        write_json_lines(directory / "injection.json", [injection])
        (directory / "alerts.json").write_bytes(snapshot.alerts)
        write_json_lines(directory / "targets.jsonl", snapshot.targets)
        write_json_lines(directory / "changes.jsonl", snapshot.changes)
        rules = [
            {"name": rule["name"], "expression": rule["query"], "alerting": True}
            for group in self.query_prometheus("rules", type="alert")["groups"]
            for rule in group["rules"]
        ]
        write_json_lines(directory / "rules.jsonl", rules)
        metrics = "".join(self.format_metrics(snapshot.end_time))
        write_gzip(directory / "metrics/metrics.om.gz", metrics.encode())
        for path, size in snapshot.file_sizes.items():
            relative_path = str(path.relative_to(self.stack.state_directory))
            content = path.read_bytes()[:size]
            write_gzip(
                directory / f"{relative_path.replace('log/', 'logs/', 1)}.gz",
                content[: content.rfind(b"\n") + 1],
            )
        directory.rename(self.output_directory / name)

    def format_metrics(self, end_time: int) -> Iterator[str]:
        """Yields every raw sample of the window as OpenMetrics text."""
        self.update_metric_types()
        query = f'{{__name__=~".+"}}[{WINDOW_MINUTES}m]'
        families: dict[str, list[Any]] = defaultdict(list)
        for series in self.query_prometheus("query", query=query, time=end_time)["result"]:
            name = series["metric"]["__name__"]
            stem, _, suffix = name.rpartition("_")
            has_suffix = suffix in ("bucket", "sum", "count", "total", "created", "info")
            is_member = has_suffix and name not in self.metric_types and stem in self.metric_types
            families[stem if is_member else name].append(series)
        for family, members in sorted(families.items()):
            yield f"# TYPE {family} {self.metric_types.get(family, 'unknown')}\n"
            for series in members:
                name = series["metric"].pop("__name__")
                labels = ",".join(
                    f"{key}={json.dumps(value, ensure_ascii=False)}"
                    for key, value in series["metric"].items()
                )
                for timestamp, value in series["values"]:
                    yield f"{name}{{{labels}}} {value} {timestamp}\n"
        yield "# EOF\n"
