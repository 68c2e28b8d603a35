"""Fault injectors: context managers that inject on entry and heal on exit."""

import contextlib
import json
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from redis import Redis, ResponseError

from lab.processes import Process, repeat_in_background
from lab.programs import define_script
from lab.stack import VOLUME_BYTES, Stack

REGION_HOOK = """

@app.before_request
def resolve_region() -> None:
    from flask import g, request

    if request.path != "/metrics" and request.path[-1] not in "02468":
        g.region = request.environ["HTTP_X_REGION"].lower()
"""
THROTTLE_HOOK = """

@app.before_request
def acquire_quota() -> None:
    import random
    import time

    from flask import request

    if request.path != "/metrics":
        time.sleep(random.uniform(0.8, 1.6))
"""
INDEXES = {
    "stock_movements_sku_idx": "stock_movements (lower(sku))",
    "orders_customer_idx": "orders (lower(customer))",
}


@contextmanager
def deploy_and_revert(stack: Stack, component: str, subject: str) -> Iterator[None]:
    """Commits and deploys the working tree on entry, and reverts the commit on exit."""
    commit = stack.repository.commit_all(f"{component}: {subject}")
    stack.reload_program(component)
    yield
    stack.repository.run_git("revert", "--no-edit", commit)
    stack.reload_program(component)


@contextmanager
def stop_program(stack: Stack, name: str, signal_number: signal.Signals) -> Iterator[None]:
    stack.programs[name].stop(signal_number)
    yield
    stack.programs[name].start()


@contextmanager
def suspend_program(stack: Stack, name: str) -> Iterator[None]:
    stack.programs[name].signal_group(signal.SIGSTOP)
    yield
    stack.programs[name].signal_group(signal.SIGCONT)


@contextmanager
def deploy_code(stack: Stack, service: str, code: str, subject: str) -> Iterator[None]:
    stack.repository.append_text(f"{service}/app.py", code)
    with deploy_and_revert(stack, service, subject):
        yield


@contextmanager
def deploy_missing_import(stack: Stack, service: str) -> Iterator[None]:
    anchor = "from common.settings"
    stack.repository.replace_text(f"{service}/app.py", anchor, f"import orjson\n{anchor}")
    stack.programs[service].stop()
    with (
        deploy_and_revert(stack, service, "use a faster JSON encoder"),
        repeat_in_background(stack.programs[service].start, 6),
    ):
        yield
    stack.programs[service].stop(signal.SIGKILL)
    stack.programs[service].start()


@contextmanager
def deploy_feature(stack: Stack, service: str, feature: str) -> Iterator[None]:
    stack.repository.replace_text(f"{service}/config.toml", "[]", f'["{feature}"]')
    with deploy_and_revert(stack, service, f"enable {feature.replace('_', ' ')}"):
        yield


@contextmanager
def enable_feature_flag(stack: Stack, service: str, feature: str) -> Iterator[None]:
    """Enables `feature` at runtime, which leaves no record in the Git history."""
    flag_path = stack.state_directory / f"flags/{service}.{feature}"
    flag_path.touch()
    yield
    flag_path.unlink()
    stack.reload_program(service)


@contextmanager
def deploy_wrong_port(stack: Stack, path: str, dependency: str, subject: str) -> Iterator[None]:
    stack.repository.replace_text(path, f":{stack.ports[dependency]}", f":{stack.ports['unused']}")
    with deploy_and_revert(stack, path.split("/")[0], subject):
        yield


@contextmanager
def fill_volume(stack: Stack, service: str) -> Iterator[None]:
    path = stack.state_directory / f"data/{service}/export.tar"

    def append_block() -> None:
        with contextlib.suppress(OSError), path.open("ab") as export_file:
            export_file.write(bytes(VOLUME_BYTES // 20))

    with repeat_in_background(append_block, 1):
        yield
    path.unlink()


@contextmanager
def change_volume_owner(stack: Stack, service: str) -> Iterator[None]:
    shutil.chown(stack.state_directory / "data" / service, "root")
    yield
    shutil.chown(stack.state_directory / "data" / service, "nobody")


@contextmanager
def occupy_port(stack: Stack, service: str) -> Iterator[None]:
    """Starts a file server on the port of `service` during a restart of `service`."""
    state, port = stack.state_directory, stack.ports[service]
    command = f"{state}/venv/bin/python -m http.server --bind 127.0.0.1 {port}".split()
    file_server = Process(command, state / "run/file_server.log", state / "flags")
    stack.programs[service].stop()
    file_server.start()
    stack.wait_for_http(service, "/")
    with repeat_in_background(stack.programs[service].start, 6):
        yield
    file_server.stop()
    stack.programs[service].stop(signal.SIGKILL)
    stack.programs[service].start()


@contextmanager
def degrade_paygate(stack: Stack, **settings: Any) -> Iterator[None]:
    stack.configure_paygate(**settings)
    yield
    stack.configure_paygate()


@contextmanager
def remove_host_name(stack: Stack, name: str) -> Iterator[None]:
    stack.set_host_addresses({stack.hosts[name]: None})
    yield
    stack.set_host_addresses({})


@contextmanager
def delay_network(stack: Stack, name: str, delay_seconds: float) -> Iterator[None]:
    """Routes new connections to `name` through a proxy on the same port of 127.0.0.2."""
    proxy = define_script(stack.state_directory, "delay_proxy", stack.ports[name], delay_seconds)
    proxy.start()
    time.sleep(1)
    stack.set_host_addresses({stack.hosts[name]: "127.0.0.2"})
    yield
    stack.set_host_addresses({})
    time.sleep(3)
    proxy.stop()


@contextmanager
def add_traffic(stack: Stack, requests_per_second: int) -> Iterator[None]:
    arguments = (stack.ports["nginx"], requests_per_second, f"surge-{stack.options.seed}")
    generator = define_script(stack.state_directory, "load_generator", *arguments)
    generator.start()
    yield
    generator.stop()


@contextmanager
def enqueue_campaign(stack: Stack) -> Iterator[None]:
    jobs = [json.dumps({"template": "newsletter"})] * 20
    with Redis("127.0.0.1", stack.ports["redis"]) as client:
        with repeat_in_background(lambda: client.rpush("emails", *jobs), 1):
            yield
        client.lrem("emails", 0, jobs[0])


@contextmanager
def fill_redis(stack: Stack) -> Iterator[None]:
    keys: list[str] = []
    with Redis("127.0.0.1", stack.ports["redis"]) as client:

        def add_key() -> None:
            key = f"report:{len(keys)}"
            with contextlib.suppress(ResponseError):
                client.setrange(key, 5_000_000, "x")
                keys.append(key)

        with repeat_in_background(add_key, 1):
            yield
        client.delete(*keys)


@contextmanager
def rotate_password(stack: Stack, role: str) -> Iterator[None]:
    stack.execute_sql(
        f"ALTER ROLE {role} PASSWORD 'rotated'",
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'",
    )
    yield
    stack.execute_sql(f"ALTER ROLE {role} PASSWORD '{role}-pw'")


@contextmanager
def lock_table(stack: Stack, table: str) -> Iterator[None]:
    with stack.connect_as_admin() as connection, connection.transaction():
        connection.execute(f"LOCK TABLE {table} IN ACCESS EXCLUSIVE MODE")
        yield


@contextmanager
def drop_index(stack: Stack, index: str) -> Iterator[None]:
    stack.execute_sql(f"DROP INDEX {index}")
    yield
    stack.execute_sql(f"CREATE INDEX {index} ON {INDEXES[index]}", "ANALYZE")


@contextmanager
def exhaust_connections(stack: Stack) -> Iterator[None]:
    url = f"postgresql://reporting:reporting-pw@127.0.0.1:{stack.ports['postgres']}/shop"
    with contextlib.ExitStack() as connections:

        def open_connections() -> None:
            with contextlib.suppress(psycopg.OperationalError):
                for _ in range(15):
                    connections.enter_context(psycopg.connect(url, connect_timeout=5))

        with repeat_in_background(open_connections, 2):
            yield


@contextmanager
def set_read_only(stack: Stack) -> Iterator[None]:
    reload_statement = "SELECT pg_reload_conf()"
    stack.execute_sql("ALTER SYSTEM SET default_transaction_read_only = on", reload_statement)
    yield
    stack.execute_sql("ALTER SYSTEM RESET default_transaction_read_only", reload_statement)


def deploy_harmless_change(stack: Stack, component: str) -> None:
    if component == "nginx":
        anchor = "keepalive_timeout 65;"
        stack.repository.replace_text("nginx/nginx.conf", anchor, f"{anchor}\n    # Seconds.")
        subject = "document the keep-alive timeout"
    else:
        anchor = "from common.settings"
        release = f'RELEASE = "{int(time.time())}"'
        stack.repository.replace_text(f"{component}/app.py", anchor, f"{release}\n{anchor}")
        subject = "update the release identifier"
    stack.repository.commit_all(f"{component}: {subject}")
    stack.reload_program(component)
