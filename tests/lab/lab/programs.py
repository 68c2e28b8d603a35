"""The command line of every program in the stack."""

from collections.abc import Mapping
from pathlib import Path

from lab.processes import Process

WEB_SERVICES = ("storefront", "inventory", "orders")
SERVICES = (*WEB_SERVICES, "mailer")
ADMIN_URL = "postgresql://postgres:postgres-pw@127.0.0.1:{port}/{database}?sslmode=disable"


def find_postgres_program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def define_script(state: Path, name: str, *arguments: object) -> Process:
    """Returns a process for external/`name`.py, whose output is not part of a recording."""
    command = [f"{state}/venv/bin/python", f"{name}.py", *map(str, arguments)]
    return Process(command, state / f"run/{name}.log", state / "external")


def define_service(state: Path, name: str, port: int) -> Process:
    arguments = f"{name}.app"
    if name in WEB_SERVICES:
        arguments = f"gunicorn --bind 127.0.0.1:{port} --threads 16 {name}.app:app"
    return Process(
        f"prlimit --nofile=1024 {state}/venv/bin/python -m {arguments}".split(),
        state / f"log/shop/{name}.log",
        state / "app",
        environment={
            "HOME": f"{state}/run/{name}",
            "OTEL_SERVICE_NAME": name,
            "PYTHONDONTWRITEBYTECODE": "1",
            "REQUESTS_CA_BUNDLE": f"{state}/etc/ca.crt",
        },
    )


def define_programs(state: Path, ports: Mapping[str, int]) -> dict[str, Process]:
    address = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    postgres = find_postgres_program("postgres")
    programs = {name: define_service(state, name, ports[name]) for name in SERVICES}
    programs["postgres"] = Process(
        [postgres, "-D", state / "postgres"],
        state / f"log/postgresql/postgresql-{postgres.parents[1].name}-main.log",
        state,
        user="postgres",
    )
    programs["redis"] = Process(
        ["redis-server", state / "etc/redis.conf"], state / "log/redis/redis-server.log", state
    )
    nginx_log = state / "log/nginx/error.log"
    programs["nginx"] = Process(
        ["nginx", "-e", nginx_log, "-c", state / "app/nginx/nginx.conf"],
        state / "run/nginx.log",
        state,
        user="root",
    )
    programs["paygate"] = define_script(
        state, "payment_provider", ports["paygate"], state / "etc/paygate.json"
    )
    monitoring_commands = {
        "nginx_exporter": f"prometheus-nginx-exporter"
        f" --nginx.scrape-uri=http://{address['nginx']}/stub_status",
        "postgres_exporter": "prometheus-postgres-exporter",
        "redis_exporter": f"prometheus-redis-exporter --redis.addr=redis://{address['redis']}"
        " --check-single-keys=emails",
        # Only the root and the shop's volumes: other mount points belong to the machine.
        "node_exporter": "prometheus-node-exporter --no-collector.systemd --no-collector.textfile"
        " --collector.filesystem.mount-points-exclude=^/([^t]|t[^m])|/venv$",
        "blackbox_exporter": f"prometheus-blackbox-exporter --config.file={state}/etc/blackbox.yml",
        "alertmanager": f"prometheus-alertmanager --config.file={state}/etc/alertmanager.yml"
        f" --storage.path={state}/run/alertmanager --cluster.listen-address=",
        "prometheus": f"prometheus --config.file={state}/etc/prometheus.yml"
        f" --storage.tsdb.path={state}/run/prometheus",
    }
    for name, command in monitoring_commands.items():
        arguments = [*command.split(), f"--web.listen-address={address[name]}"]
        programs[name] = Process(arguments, state / f"run/{name}.log", state)
    programs["postgres_exporter"].environment = {
        "DATA_SOURCE_NAME": ADMIN_URL.format(port=ports["postgres"], database="shop")
    }
    return programs
