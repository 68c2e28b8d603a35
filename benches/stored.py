"""Times the subcommands that read the data folder, each at three sizes, as one Markdown table.

Usage: python3 benches/stored.py target/release/sentinel
It needs GNU time. A cell is CPU time and peak memory.
"""

import contextlib
import hmac
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

SCENARIO = Path(__file__).resolve().parent.parent / "scenarios" / "pool-exhaustion"
CONFIG = """
source = [{ name = "logs", kind = "files", path = "logs" }]
action = [{ name = "restart", command = ["true"] }]
grant = [{ agent = "mcp", actions = ["restart"], expires = 2999-01-01T00:00:00Z }]
memory = { retention = "180d" }
"""
Row = tuple[str, str]


class User:
    def __init__(self, binary: Path, home: Path) -> None:
        self.binary, self.home, self.data = binary, home, home / "data"
        (home / "config.toml").write_text(CONFIG)
        (home / "logs").mkdir()
        for service in ["cart", "web"]:
            with (home / "logs" / f"{service}.log").open("w") as log:
                for ago in range(3000, 0, -5):
                    broken = service == "cart" and ago < 300
                    text = "ERROR cannot reach the session store" if broken else "INFO served"
                    print((datetime.now(UTC) - timedelta(seconds=ago)).isoformat(), text, file=log)

    def start(self, *words: str, stdout: int = subprocess.DEVNULL) -> subprocess.Popen[str]:
        environment = {"SENTINEL_DATA_DIR": str(self.data), "SENTINEL_CONFIG": "config.toml"}
        # A child of Python would inherit its peak memory.
        timed = ["/usr/bin/time", "--quiet", "--format=%M", "--output=peak", str(self.binary)]
        return subprocess.Popen(
            [*timed, *words], cwd=self.home, env=environment, text=True,
            stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.DEVNULL,
        )

    def run(self, *words: str, stdin: str = "", code: int = 0) -> str:
        return self.cost(self.start(*words), stdin, code)

    def mcp(self, calls: list[tuple[str, dict[str, str]]], *flags: str) -> str:
        server = self.start("mcp", *flags, stdout=subprocess.PIPE)

        def send(method: str, params: dict[str, Any], **number: int) -> None:
            assert server.stdin and server.stdout
            message = {"jsonrpc": "2.0", "method": method, "params": params, **number}
            print(json.dumps(message), file=server.stdin, flush=True)
            if number:
                answer = next(it for it in map(json.loads, server.stdout) if "id" in it)
                if "result" not in answer or answer["result"].get("isError"):
                    sys.exit(f"{method} failed: {answer}")

        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        send("initialize", hello, id=0)
        send("notifications/initialized", {})
        for number, (tool, arguments) in enumerate(calls, 1):
            send("tools/call", {"name": tool, "arguments": arguments}, id=number)
        return self.cost(server)

    @contextlib.contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self.data / "sentinel.db")) as database, database:
            yield database

    def size(self) -> str:
        with self.database() as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return f"{(self.data / 'sentinel.db').stat().st_size / 1e6:.1f} MB"

    def cost(self, process: subprocess.Popen[str], stdin: str = "", code: int = 0) -> str:
        assert process.stdin
        with process.stdin as pipe:
            pipe.write(stdin)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            sys.exit(f"{process.args!r} exited with {process.returncode}")
        peak = int((self.home / "peak").read_text()) >> 10
        return f"{(usage.ru_utime + usage.ru_stime) * 1000:,.0f} ms, {peak} MiB"


def investigations(user: User, count: int) -> Iterator[Row]:
    """Copies of one investigation of logs, which is remembered and has a proposal waiting."""
    user.mcp([("sweep", {}), ("propose_fix", {"summary": "Restart it.", "action": "restart"})])
    user.run("resolve", "--cause", "cart", "--fix", "Raised the pool size")
    with user.database() as database:
        database.executescript(f"""
            CREATE TEMP TABLE copies AS WITH RECURSIVE numbers(n) AS
                (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
                SELECT n, 'copy-' || n AS copy FROM numbers;
            INSERT INTO investigations SELECT copy, started, updated - n,
                json_set(summary, '$.id', copy) FROM copies, investigations;
            INSERT INTO events SELECT copy, seq, version, body FROM copies CROSS JOIN events;
            INSERT INTO memories SELECT n, copy, stored, json_set(body, '$.id', copy)
                FROM copies, memories;
            INSERT INTO memory_signatures SELECT n, signature FROM copies, memory_signatures;
            INSERT INTO memory_text (rowid, text) SELECT n, text FROM copies, memory_text;
            DELETE FROM events WHERE investigation LIKE 'copy-%' AND body LIKE '%"confirmed"%';
        """)
    yield "Database", user.size()
    for command in [
        "history", "resume", "export", "proposals", "memory", "memory search pool",
        "learn correct --cause cart", "learn", "ask", "resolve --cause cart", "memory forget copy-2",
    ]:
        yield f"`{command}`", user.run(*command.split())


def sweeps(user: User, count: int) -> Iterator[Row]:
    """One investigation of every kind of telemetry, swept again and again as a watch does."""
    yield "`mcp`, all those sweeps", user.mcp([("sweep", {})] * count, "--scenario", str(SCENARIO))
    yield "Database", user.size()
    for command in [
        "resume", "export", "export -o incident.sentinel", "capture -o frozen", "learn runs",
        "resolve --cause orders-db", "resume incident.sentinel",
    ]:
        yield f"`{command}`", user.run(*command.split())


def steps(user: User, count: int) -> Iterator[Row]:
    searches = [("search_logs", {"query": f"store {n}"}) for n in range(count)]
    yield "`mcp`, all those searches", user.mcp([("sweep", {}), *searches])
    yield "`export`", user.run("export")


def audit_entries(user: User, count: int) -> Iterator[Row]:
    request = json.dumps({"agent": "mcp", "action": "restart"})
    user.run("gate", stdin=request, code=3)
    key = bytes.fromhex((user.data / "audit.key").read_text())
    with user.database() as database:
        body, mac = database.execute("SELECT body, mac FROM audit").fetchone()
        for seq in range(2, count + 1):
            parts = [part.encode() for part in ["entry", mac, str(seq), body]]
            mac = hmac.digest(key, b"".join(len(it).to_bytes(8) + it for it in parts), "sha256").hex()
            database.execute("INSERT INTO audit VALUES (?, ?, ?)", (seq, body, mac))
    yield "`gate`", user.run("gate", stdin=request, code=3)
    yield "`audit`", user.run("audit")
    yield "`audit verify`", user.run("audit", "verify")


def postmortems(user: User, count: int) -> Iterator[Row]:
    (user.home / "old").mkdir()
    for n in range(count):
        words = " ".join(f"word{n * step % 5003}" for step in range(300))
        text = f"# Outage {n}\n\n2025-03-04\n\n## Root cause\n\nThe pool ran dry. {words}\n"
        (user.home / "old" / f"{n}.md").write_text(text)
    yield "`memory import`", user.run("memory", "import", "old")
    yield "`memory import`, again", user.run("memory", "import", "old")
    yield "`memory search pool`", user.run("memory", "search", "pool")


def scenarios(user: User, count: int) -> Iterator[Row]:
    (user.home / "set").mkdir()
    for n in range(count):
        (user.home / "set" / f"shop-{n}").symlink_to(SCENARIO)
    yield "`eval`", user.run("eval", "set")


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    groups: list[tuple[str, int, Callable[[User, int], Iterator[Row]]]] = [
        ("investigations", 100, investigations),
        ("sweeps in one", 5, sweeps),
        ("searches in one", 50, steps),
        ("audit entries", 1000, audit_entries),
        ("postmortems", 10, postmortems),
        ("scenarios", 1, scenarios),
    ]
    print("| Input | Command | n | 10 n | 100 n |\n|---|---|---|---|---|")
    for name, least, measure in groups:
        columns = []
        for count in [least, 10 * least, 100 * least]:
            with tempfile.TemporaryDirectory() as home:
                columns.append(list(measure(User(binary, Path(home)), count)))
        for place, row in enumerate(zip(*columns)):
            cells = ["" if place else f"n = {least:,} {name}", row[0][0], *(it for _, it in row)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
