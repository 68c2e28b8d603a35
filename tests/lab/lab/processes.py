"""Child processes, background threads and polling."""

import contextlib
import os
import pwd
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

BASE_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "TZ": "UTC"}


def run_command(*command: str | Path, directory: Path | None = None, user: str = "root") -> str:
    """Returns the standard output of `command`, and raises if it fails or exceeds 120 s."""
    result = subprocess.run(
        command,
        cwd=directory or "/",
        env=BASE_ENVIRONMENT,
        user=user,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    if result.returncode != 0:
        raise RuntimeError(f"{command} exited with {result.returncode}: {result.stderr}")
    return result.stdout


def wait_until(condition: Callable[[], object], description: str, timeout: float = 90) -> None:
    """Polls `condition` until it is true. An OSError counts as false."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.2)
    raise TimeoutError(f"timed out after {timeout} s waiting for {description}")


@contextlib.contextmanager
def repeat_in_background(action: Callable[[], object], interval: float) -> Iterator[None]:
    """Calls `action` every `interval` seconds until the context exits."""
    stop_event = threading.Event()

    def run_loop() -> None:
        while not stop_event.is_set():
            action()
            stop_event.wait(interval)

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join(30)


@dataclass
class Process:
    """A restartable process group whose output is appended to `log_path`."""

    command: Sequence[str | Path]
    log_path: Path
    directory: Path
    user: str = "nobody"
    environment: Mapping[str, str] = field(default_factory=dict)
    child: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Starts the process, unless it is running."""
        if self.child and self.child.poll() is None:
            return
        with self.log_path.open("ab") as log_file:
            self.child = subprocess.Popen(
                self.command,
                cwd=self.directory,
                env={**BASE_ENVIRONMENT, **self.environment},
                user=self.user,
                group=pwd.getpwnam(self.user).pw_gid,
                extra_groups=[],
                process_group=0,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
            )

    def signal_leader(self, signal_number: signal.Signals) -> None:
        if self.child:
            self.child.send_signal(signal_number)

    def signal_group(self, signal_number: signal.Signals) -> None:
        if self.child and self.child.poll() is None:
            os.killpg(self.child.pid, signal_number)

    def stop(self, signal_number: signal.Signals = signal.SIGTERM) -> None:
        """Sends `signal_number`, and waits for the exit. SIGKILL goes to the whole group."""
        if signal_number == signal.SIGKILL:
            self.signal_group(signal_number)
        else:
            self.signal_leader(signal_number)
        if self.child:
            self.child.wait(60)
