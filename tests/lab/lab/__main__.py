"""The command line of the lab. See docs/lab.md."""

import argparse
import os
import sys
from pathlib import Path

from lab.compaction import compact_recordings
from lab.faults import FAULTS
from lab.isolation import STATE_VARIABLE, run_in_namespaces
from lab.live import run_live_fault
from lab.recorder import Recorder
from lab.schedule import Schedule, Timing, validate_step
from lab.stack import Stack, StackOptions


def add_stack_arguments(parser: argparse.ArgumentParser, timing: Timing) -> None:
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scrape-seconds", type=int, default=5)
    parser.add_argument("--warm-up-seconds", type=int, default=timing.warm_up_seconds)
    parser.add_argument("--fault-seconds", type=int, default=timing.fault_seconds)
    parser.add_argument("--gap-seconds", type=int, default=timing.gap_seconds)
    parser.add_argument("--ip-addresses", action="store_true", help="use no internal host names")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/lab/run")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="print each fault with its root cause and type")
    record = commands.add_parser("record", help="run steps on one stack, and record each")
    record.add_argument("output_directory", type=Path)
    record.add_argument("steps", nargs="+")
    record.add_argument("--no-traces", action="store_true")
    add_stack_arguments(record, Timing(180, 68, 45))
    live = commands.add_parser("live", help="hold one fault until a line is read from stdin")
    live.add_argument("steps", nargs=1, metavar="FAULT", choices=FAULTS)
    add_stack_arguments(live, Timing(60, 45, 0))
    compact = commands.add_parser("compact", help="write smaller copies of recordings")
    compact.add_argument("output_directory", type=Path)
    compact.add_argument("recordings", type=Path, nargs="+")
    arguments = parser.parse_args()
    if "steps" in arguments:
        try:
            for step in arguments.steps:
                validate_step(step, not arguments.ip_addresses)
        except ValueError as error:
            parser.error(str(error))
        if os.geteuid() != 0:
            parser.error("creating namespaces and mounts requires root")
    return arguments


def run_stack(arguments: argparse.Namespace, state_directory: Path) -> None:
    os.umask(0o022)
    options = StackOptions(arguments.seed, arguments.scrape_seconds, not arguments.ip_addresses)
    timing = Timing(arguments.warm_up_seconds, arguments.fault_seconds, arguments.gap_seconds)
    stack = Stack(state_directory, options)
    stack.start()
    if arguments.command == "live":
        run_live_fault(stack, FAULTS[arguments.steps[0]], timing)
    else:
        recorder = Recorder(stack, arguments.output_directory, not arguments.no_traces)
        Schedule(stack, recorder, timing).run_steps(arguments.steps)


def main() -> None:
    arguments = parse_arguments()
    if arguments.command == "list":
        for fault in FAULTS.values():
            print(f"{fault.name:28}{fault.root_cause:22}{fault.fault_type}")
    elif arguments.command == "compact":
        compact_recordings(arguments.recordings, arguments.output_directory)
    elif STATE_VARIABLE in os.environ:
        run_stack(arguments, Path(os.environ[STATE_VARIABLE]))
    else:
        sys.exit(run_in_namespaces())


if __name__ == "__main__":
    main()
