"""Holds one fault on a running stack for a test to investigate."""

import json
import sys
import time

from lab.faults import Fault
from lab.repository import COMPONENTS, format_timestamp
from lab.schedule import Timing
from lab.stack import LAB_DIRECTORY, Stack


def run_live_fault(stack: Stack, fault: Fault, timing: Timing) -> None:
    """Prints one JSON line, heals at the first line of stdin, and returns at its end."""
    state = stack.state_directory
    time.sleep(timing.warm_up_seconds)
    onset_time = time.time()
    with fault.injector(stack):
        time.sleep(timing.fault_seconds)
        description = {
            "prometheus_url": stack.get_url("prometheus"),
            "alertmanager_url": stack.get_url("alertmanager"),
            "log_directory": str(state / "log"),
            "log_paths": sorted(map(str, state.glob("log/*/*"))),
            "trace_directory": str(state / "traces"),
            "git_path": str(stack.repository.directory),
            "git_services": {component: component for component in COMPONENTS},
            "runbook_directory": str(LAB_DIRECTORY / "runbooks"),
            "question": fault.question,
            "onset": format_timestamp(onset_time),
            "truth": fault.format_truth(stack),
        }
        print(json.dumps(description), flush=True)
        sys.stdin.readline()
    for _ in sys.stdin:
        pass
