"""Shrinks a recording by window and sampling rate. No metric or log is selected by name."""

import gzip
import json
import re
import shutil
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from lab.recorder import write_gzip, write_toml

WINDOW_MINUTES = 8
SAMPLE_INTERVAL_SECONDS = 15
TRACE_SAMPLING_DIVISOR = 10
LOG_TIMESTAMP_FORMATS = (
    (re.compile(r"\[?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)"), "%Y-%m-%d %H:%M:%S"),
    (re.compile(r"(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d)"), "%Y/%m/%d %H:%M:%S"),
    (re.compile(r"\S+ - - \[(\S+)"), "%d/%b/%Y:%H:%M:%S"),
    (re.compile(r"\d+:\w (\d\d \w{3} \d{4} \d\d:\d\d:\d\d)"), "%d %b %Y %H:%M:%S"),
)


def downsample_metrics(lines: Iterable[str], start_time: float) -> Iterator[str]:
    """Keeps each series' first sample in each interval, if it is later than `start_time`.

    Expects the samples of a series to be consecutive and in order.
    """
    previous_key = None
    for line in lines:
        if line.startswith("#"):
            yield line
            continue
        series, _, timestamp = line.rsplit(" ", 2)
        key = (series, float(timestamp) // SAMPLE_INTERVAL_SECONDS)
        if key != previous_key and float(timestamp) > start_time:
            yield line
        previous_key = key


def crop_log(lines: list[str], start_time: float) -> list[str]:
    """Returns `lines` from the first one whose timestamp is at least `start_time`."""
    for index, line in enumerate(lines):
        for pattern, time_format in LOG_TIMESTAMP_FORMATS:
            if match := pattern.match(line):
                line_time = datetime.strptime(match[1], time_format).replace(tzinfo=UTC)
                if line_time.timestamp() >= start_time:
                    return lines[index:]
    return []


def sample_traces(lines: Iterable[str], start_time: float) -> Iterator[str]:
    """Keeps whole traces by id, as a head sampler would."""
    for line in lines:
        request = json.loads(line)
        scopes = [scope for entry in request["resourceSpans"] for scope in entry["scopeSpans"]]
        for scope in scopes:
            scope["spans"] = [
                span
                for span in scope["spans"]
                if int(span["traceId"], 16) % TRACE_SAMPLING_DIVISOR == 0
                and int(span["startTimeUnixNano"]) >= start_time * 1e9
            ]
        if any(scope["spans"] for scope in scopes):
            yield json.dumps(request, separators=(",", ":")) + "\n"


def read_lines(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().splitlines(keepends=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_gzip(path, "".join(lines).encode(), level=9)


def read_manifest(recording: Path) -> dict[str, str]:
    return tomllib.loads((recording / "scenario.toml").read_text())


def read_end_time(recording: Path) -> float:
    return datetime.fromisoformat(read_manifest(recording)["now"]).timestamp()


def compact_recording(source: Path, predecessors: Sequence[Path], output_directory: Path) -> None:
    """Writes `source` with only the metrics and spans that are new since `predecessors`, the
    earlier recordings of the same stack in order, and links to the files of those."""
    destination = output_directory / source.name
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns("*.gz"))
    manifest = read_manifest(source) | {"since": f"{WINDOW_MINUTES}m"}
    write_toml(destination / "scenario.toml", manifest)
    start_time = read_end_time(source) - WINDOW_MINUTES * 60
    for path in source.glob("logs/*/*.gz"):
        write_lines(destination / path.relative_to(source), crop_log(read_lines(path), start_time))

    overlapping = [other for other in predecessors if read_end_time(other) > start_time]
    previous = overlapping[-1] if overlapping else None
    samples = downsample_metrics(
        read_lines(source / "metrics/metrics.om.gz"),
        read_end_time(previous) if previous else start_time,
    )
    write_lines(destination / f"metrics/{source.name}.om.gz", samples)
    batches: list[str] = []
    for path in sorted(source.glob("traces/*.gz")):
        # A span file is append-only, so the previous recording holds a prefix of it.
        previous_count = len(read_lines(previous / "traces" / path.name)) if previous else 0
        batches += sample_traces(read_lines(path)[previous_count:], start_time)
    if batches:
        write_lines(destination / f"traces/{source.name}.jsonl.gz", batches)
    for other in overlapping:
        for name in (f"metrics/{other.name}.om.gz", f"traces/{other.name}.jsonl.gz"):
            if (output_directory / other.name / name).exists():
                (destination / name).symlink_to(Path("../..", other.name, name))


def compact_recordings(recordings: Iterable[Path], output_directory: Path) -> None:
    # The ports of its scrape targets identify a stack.
    recordings_by_stack: dict[str, list[Path]] = defaultdict(list)
    for recording in sorted(recordings, key=read_end_time):
        targets = (recording / "targets.jsonl").read_text().splitlines()
        stack_key = min(json.loads(target)["labels"]["instance"] for target in targets)
        compact_recording(recording, recordings_by_stack[stack_key], output_directory)
        recordings_by_stack[stack_key].append(recording)
