"""Runs a sequence of steps on one stack, and records a scenario for each."""

import random
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from lab.clients import summarize_requests, wait_for_healthy_clients
from lab.faults import FAULTS
from lab.injectors import deploy_harmless_change
from lab.recorder import Recorder
from lab.repository import COMPONENTS, format_timestamp
from lab.stack import Stack

HEALTHY_QUESTIONS = (
    "Is anything wrong?",
    "What is wrong?",
    "Is the site healthy now?",
    "A customer says checkout is broken. Is it?",
    "Is storefront OK?",
)
# Minimum time from a recovery to a healthy recording: the alert rules average over 60 s.
RECOVERY_SECONDS = 90


@dataclass(frozen=True)
class Timing:
    warm_up_seconds: int
    fault_seconds: int
    gap_seconds: int


def validate_step(step: str, uses_host_names: bool) -> None:
    action, _, argument = step.partition(":")
    if action == "healthy" and argument:
        return
    if action in ("harmless", "decoy") and argument in COMPONENTS:
        return
    fault = FAULTS.get(step.removeprefix("+"))
    if fault is None:
        raise ValueError(f"unknown step {step!r}; `list` prints the fault names")
    if fault.requires_host_names and not uses_host_names:
        raise ValueError(f"fault {fault.name!r} cannot be combined with --ip-addresses")


class Schedule:
    def __init__(self, stack: Stack, recorder: Recorder, timing: Timing) -> None:
        self.stack = stack
        self.recorder = recorder
        self.timing = timing
        self.generator = random.Random(stack.options.seed)
        self.writer = ThreadPoolExecutor(1)
        self.writes: list[Future[None]] = []
        self.start_time = time.time()
        self.recovery_time = 0.0

    def run_steps(self, steps: Sequence[str]) -> None:
        for step in steps:
            action, _, argument = step.partition(":")
            if action == "healthy":
                self.sleep_until(max(self.start_time + 75, self.recovery_time + RECOVERY_SECONDS))
                if not argument.startswith("startup"):
                    self.wait_for_baseline()
                self.record_healthy_period(f"healthy-{argument}", "healthy")
            elif action == "harmless":
                self.wait_for_baseline()
                deploy_harmless_change(self.stack, argument)
                time.sleep(self.timing.fault_seconds)
                self.record_healthy_period(f"harmless-deploy.{argument}", "harmless-deploy")
            elif action == "decoy":
                self.wait_for_baseline()
                deploy_harmless_change(self.stack, argument)
                time.sleep(10)
            else:
                self.record_fault(step)
        for write in self.writes:
            write.result()

    def sleep_until(self, deadline: float) -> None:
        time.sleep(max(0, deadline - time.time()))

    def wait_for_baseline(self) -> None:
        self.sleep_until(self.start_time + self.timing.warm_up_seconds)
        self.sleep_until(self.recovery_time + self.timing.gap_seconds)
        wait_for_healthy_clients(self.stack)
        self.recorder.update_metric_types()

    def record_fault(self, step: str) -> None:
        fault = FAULTS[step.removeprefix("+")]
        if step.startswith("+"):
            time.sleep(10)
        else:
            self.wait_for_baseline()
        onset_time = time.time()
        with fault.injector(self.stack):
            time.sleep(self.timing.fault_seconds * self.generator.uniform(0.9, 1.1))
            self.record_scenario(
                fault.name, fault.question, fault.format_truth(self.stack), onset_time
            )
        self.recovery_time = time.time()

    def record_healthy_period(self, name: str, kind: str) -> None:
        truth = {"no_fault": True, "fault": kind, "group": "lab"}
        self.record_scenario(name, self.generator.choice(HEALTHY_QUESTIONS), truth, None)

    def record_scenario(
        self, name: str, question: str, truth: Mapping[str, object], onset_time: float | None
    ) -> None:
        snapshot = self.recorder.take_snapshot()
        start_time = onset_time or snapshot.end_time - 60
        injection = {
            "onset": onset_time and format_timestamp(onset_time),
            "previous_recovery": format_timestamp(self.recovery_time)
            if self.recovery_time
            else None,
            "clients": summarize_requests(self.stack, start_time, snapshot.end_time),
        }
        print(name, injection, file=sys.stderr)
        self.writes.append(
            self.writer.submit(
                self.recorder.write_scenario, name, question, truth, injection, snapshot
            )
        )
