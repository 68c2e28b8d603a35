"""Configures and starts the shop and its monitoring."""

import contextlib
import json
import random
import re
import shutil
import signal
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import psycopg

from lab.certificates import PAYGATE_HOST, create_certificates
from lab.isolation import HOST_NAME, isolate_host, write_hosts_file
from lab.processes import run_command, wait_until
from lab.programs import (
    ADMIN_URL,
    SERVICES,
    WEB_SERVICES,
    define_programs,
    define_script,
    find_postgres_program,
)
from lab.repository import Repository

LAB_DIRECTORY = Path(__file__).resolve().parents[1]
NAMED_HOSTS = (*SERVICES, "postgres", "redis")
EXPORTERS = tuple(f"{name}_exporter" for name in ("nginx", "postgres", "redis", "node", "blackbox"))
PORT_NAMES = (*NAMED_HOSTS, *EXPORTERS, "nginx", "paygate", "alertmanager", "prometheus", "unused")
REQUESTS_PER_SECOND = 4
VOLUME_BYTES = 64 << 20


@dataclass(frozen=True)
class StackOptions:
    seed: int = 0
    scrape_seconds: int = 5
    # If false, services and scrape targets are addressed as 127.0.0.1.
    uses_host_names: bool = True


def reserve_ports() -> tuple[socket.socket, dict[str, int]]:
    """Returns free ports below the ephemeral range, and a socket that excludes other stacks."""
    for base_port in random.sample(range(20000, 32000, 20), 100):
        ports = {name: base_port + index for index, name in enumerate(PORT_NAMES, 1)}
        with contextlib.suppress(OSError):
            lock_socket = socket.create_server(("127.0.0.1", base_port))
            for port in ports.values():
                socket.create_server(("127.0.0.1", port)).close()
            return lock_socket, ports
    raise RuntimeError("no block of 20 free ports between 20000 and 32000")


class Stack:
    def __init__(self, state_directory: Path, options: StackOptions) -> None:
        self.state_directory = state_directory
        self.options = options
        self.lock_socket, self.ports = reserve_ports()
        self.hosts = {
            name: f"{name}.shop.internal" if options.uses_host_names else "127.0.0.1"
            for name in NAMED_HOSTS
        } | {"paygate": PAYGATE_HOST}
        self.programs = define_programs(state_directory, self.ports)
        self.repository = Repository(state_directory / "app")

    def start(self) -> None:
        self._write_files()
        self.programs["redis"].start()
        self._create_database()
        for name in ("paygate", *SERVICES, "nginx"):
            self.programs[name].start()
        for name in (*SERVICES, "nginx"):
            self.wait_for_http(name, "/" if name == "nginx" else "/metrics")
        for name in (*EXPORTERS, "alertmanager", "prometheus"):
            self.programs[name].start()
        for name in ("alertmanager", "prometheus"):
            self.wait_for_http(name, "/-/ready")
        load_arguments = (self.ports["nginx"], REQUESTS_PER_SECOND, self.options.seed)
        define_script(self.state_directory, "load_generator", *load_arguments).start()

    def get_url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.ports[name]}"

    def fetch_body(self, name: str, path: str) -> bytes:
        with build_opener(ProxyHandler({})).open(self.get_url(name) + path, timeout=60) as response:
            return bytes(response.read())

    def wait_for_http(self, name: str, path: str) -> None:
        try:
            wait_until(lambda: self.fetch_body(name, path), f"GET {path} of {name}")
        except TimeoutError as error:
            error.add_note(self.programs[name].log_path.read_text()[-2000:])
            raise

    def connect_as_admin(self, database: str = "shop") -> psycopg.Connection[Any]:
        url = ADMIN_URL.format(port=self.ports["postgres"], database=database)
        return psycopg.connect(url, autocommit=True, connect_timeout=10)

    def execute_sql(self, *statements: str, database: str = "shop") -> None:
        with self.connect_as_admin(database) as connection:
            for statement in statements:
                connection.execute(statement)

    def reload_program(self, name: str) -> None:
        """Applies the working tree: gracefully for nginx and gunicorn, else by a restart."""
        if name in (*WEB_SERVICES, "nginx"):
            self.programs[name].signal_leader(signal.SIGHUP)
        else:
            self.programs[name].stop()
        self.programs[name].start()

    def set_host_addresses(self, overrides: dict[str, str | None]) -> None:
        """Maps every host name to 127.0.0.1, except `overrides`, where None removes the name."""
        names = ("localhost", HOST_NAME, "shop.example", *self.hosts.values())
        addresses = {name: overrides.get(name, "127.0.0.1") for name in names}
        write_hosts_file(
            self.state_directory,
            {name: address for name, address in addresses.items() if address and name != address},
        )

    def configure_paygate(
        self, certificate: str = "valid", delay_seconds: float = 0.08, error_ratio: float = 0
    ) -> None:
        control = {
            "certificate": f"{self.state_directory}/etc/{certificate}.pem",
            "delay_seconds": delay_seconds,
            "error_ratio": error_ratio,
        }
        temporary_path = self.state_directory / "etc/paygate.tmp"
        temporary_path.write_text(json.dumps(control))
        temporary_path.replace(temporary_path.with_suffix(".json"))

    def _write_files(self) -> None:
        state = self.state_directory
        for source, destination in (("shop", "app"), ("templates", "etc"), ("external",) * 2):
            shutil.copytree(LAB_DIRECTORY / source, state / destination)
        variables = {"state": str(state), "scrape_seconds": str(self.options.scrape_seconds)}
        variables |= {f"{name}_port": str(port) for name, port in self.ports.items()}
        variables |= {f"{name}_host": host for name, host in self.hosts.items()}
        for path in (*state.glob("etc/*"), *state.glob("app/*/*.toml"), *state.glob("app/nginx/*")):
            path.write_text(re.sub(r"@\{(\w+)\}", lambda key: variables[key[1]], path.read_text()))
        for name in ("venv", "flags", "postgres", "traces", "run"):
            (state / name).mkdir()
        for name in ("nginx", "postgresql", "redis", "shop"):
            (state / "log" / name).mkdir(parents=True)
        for name in SERVICES:
            (state / "run" / name).mkdir()
        run_command("chown", "-R", "nobody", state / "run", state / "traces")
        isolate_host(state)
        for name in ("orders", "mailer"):
            options = f"size={VOLUME_BYTES},mode=755,uid=nobody,X-mount.mkdir"
            run_command("mount", "-t", "tmpfs", "-o", options, "tmpfs", state / "data" / name)
        self.set_host_addresses({})
        create_certificates(state / "etc")
        self.configure_paygate()
        self.repository.run_git("init", "--initial-branch=main")
        self.repository.commit_all("Import the shop", time.time() - 30 * 86400)
        self.repository.append_text("README.md", "\nDeploy with `kill -HUP`.\n")
        self.repository.commit_all("Document the deploy procedure", time.time() - 2 * 86400)

    def _create_database(self) -> None:
        state = self.state_directory
        shutil.chown(state / "postgres", "postgres")
        (state / "etc/postgres-password").write_text("postgres-pw")
        run_command(
            find_postgres_program("initdb"),
            *("--no-sync", "--auth=md5", f"--pwfile={state}/etc/postgres-password"),
            state / "postgres",
            user="postgres",
        )
        for name in ("postgresql.conf", "pg_hba.conf"):
            shutil.copyfile(state / "etc" / name, state / "postgres" / name)
        self.programs["postgres"].start()
        log_path = self.programs["postgres"].log_path
        wait_until(lambda: "ready to accept" in log_path.read_text(), "PostgreSQL to start")
        self.execute_sql("CREATE DATABASE shop", database="postgres")
        schema = (state / "etc/schema.sql").read_text()
        self.execute_sql("SET log_min_duration_statement = -1", schema)
