"""Private mount, PID, IPC and host name namespaces, and the state directory."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lab.processes import run_command, wait_until

STATE_VARIABLE = "LAB_STATE_DIRECTORY"
HOST_NAME = "shop-01"
HOSTS_FILE_SIZE = 1024
TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def ignore_termination_signals() -> None:
    for signal_number in TERMINATION_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)


def exit_on_signal(signal_number: int, _frame: object) -> None:
    """Raises SystemExit once, so that a second signal cannot interrupt the clean-up."""
    ignore_termination_signals()
    sys.exit(128 + signal_number)


def run_in_namespaces() -> int:
    """Runs this command again in new namespaces, and returns its exit code.

    The kernel kills every process of a PID namespace when its init exits, so no server
    outlives this process, even after SIGKILL.
    """
    for signal_number in TERMINATION_SIGNALS:
        signal.signal(signal_number, exit_on_signal)
    state_directory = Path(tempfile.mkdtemp(prefix="shop-", dir="/tmp"))
    state_directory.chmod(0o755)
    command = [
        *("setpriv", "--pdeathsig", "KILL"),
        *("unshare", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"),
        # As init, bash reaps orphaned processes.
        *("bash", "-c", '"$@"; exit $?', "init"),
        *sys.orig_argv,
    ]

    def remove_state_directory() -> bool:
        shutil.rmtree(state_directory)
        return True

    try:
        # subprocess.run kills its child when a signal handler raises SystemExit.
        environment = {**os.environ, STATE_VARIABLE: str(state_directory)}
        # Linux divides CPU time between sessions, so the stack does not share the caller's part.
        return subprocess.run(command, env=environment, start_new_session=True).returncode
    finally:
        ignore_termination_signals()
        # Retries, because a server can create a file just before the kernel kills it.
        wait_until(remove_state_directory, f"the removal of {state_directory}", 20)


def isolate_host(state_directory: Path) -> None:
    """Sets the host name, resolves names from a private hosts file only, and mounts the venv."""
    socket.sethostname(HOST_NAME)
    for name, content in (
        ("hosts", ""),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
    ):
        (state_directory / "etc" / name).write_text(content)
        run_command("mount", "--bind", state_directory / "etc" / name, f"/etc/{name}")
    run_command("mount", "--bind", "-o", "ro", sys.prefix, state_directory / "venv")


def write_hosts_file(state_directory: Path, addresses: Mapping[str, str]) -> None:
    """Overwrites the hosts file in one write of fixed size, so no reader sees it truncated."""
    content = "".join(f"{address} {name}\n" for name, address in addresses.items())
    with (state_directory / "etc/hosts").open("r+") as hosts_file:
        hosts_file.write(content.ljust(HOSTS_FILE_SIZE, "\n"))
