"""What the load generator measured, which is independent of the shop's own telemetry."""

import time
from typing import TypedDict

from lab.processes import wait_until
from lab.stack import Stack


class RequestSummary(TypedDict):
    requests: int
    failures: int
    p50_seconds: float
    p90_seconds: float


def summarize_requests(stack: Stack, start_time: float, end_time: float) -> RequestSummary:
    """Summarizes the requests that completed in the interval. With none, durations are 0."""
    lines = (stack.state_directory / "run/load_generator.log").read_text().split("\n")[:-1]
    rows = [[float(field) for field in line.split()] for line in lines]
    rows = [row for row in rows if start_time <= row[0] <= end_time]
    durations = sorted(duration for _, _, duration in rows) or [0.0]
    return {
        "requests": len(rows),
        "failures": sum(status == 0 or status >= 500 for _, status, _ in rows),
        "p50_seconds": durations[len(durations) // 2],
        "p90_seconds": durations[len(durations) * 9 // 10],
    }


def wait_for_healthy_clients(stack: Stack) -> None:
    """Waits for 20 s of fast requests without a failure, so that an overloaded host or an
    incomplete recovery is not recorded under another fault's label."""

    def is_healthy() -> bool:
        time.sleep(1)
        summary = summarize_requests(stack, time.time() - 20, time.time())
        return summary["requests"] > 0 and summary["failures"] == 0 and summary["p90_seconds"] < 0.6

    wait_until(is_healthy, "20 s without a failed request and with p90 below 0.6 s", 300)
