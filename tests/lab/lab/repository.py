"""The shop's Git repository, from which the services run."""

from datetime import UTC, datetime
from pathlib import Path

from lab.processes import run_command

COMPONENTS = ("storefront", "inventory", "orders", "mailer", "nginx")


def format_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Repository:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def run_git(self, *arguments: str, timestamp: float | None = None) -> str:
        dates = [
            f"GIT_{role}_DATE={timestamp:.0f} +0000"
            for role in ("AUTHOR", "COMMITTER")
            if timestamp is not None
        ]
        identity = ("-c", "user.name=deploy", "-c", "user.email=deploy@shop.example")
        return run_command("env", *dates, "git", *identity, *arguments, directory=self.directory)

    def commit_all(self, subject: str, timestamp: float | None = None) -> str:
        """Commits the working tree, and returns the commit's hash."""
        self.run_git("add", "--all")
        self.run_git("commit", "--message", subject, timestamp=timestamp)
        return self.run_git("rev-parse", "HEAD").strip()

    def replace_text(self, relative_path: str, old_text: str, new_text: str) -> None:
        path = self.directory / relative_path
        content = path.read_text()
        if old_text not in content:
            raise ValueError(f"{relative_path} does not contain {old_text!r}")
        path.write_text(content.replace(old_text, new_text, 1))

    def append_text(self, relative_path: str, text: str) -> None:
        with (self.directory / relative_path).open("a") as source_file:
            source_file.write(text)

    def list_changes(self) -> list[dict[str, object]]:
        """Returns the history as rows of changes.jsonl, worded as the `git` source words them."""
        history = self.run_git("log", "--reverse", "--name-only", "--format=%x00%ct%n%h%n%an%n%s")
        changes: list[dict[str, object]] = []
        for record in history.split("\0")[2:]:
            timestamp, commit, author, subject, *paths = filter(None, record.splitlines())
            change: dict[str, object] = {
                "at": format_timestamp(int(timestamp)),
                "kind": "commit",
                "summary": f"commit {commit} by {author}: {subject} ({', '.join(paths)})",
                "labels": {"commit": commit},
            }
            if (component := paths[0].split("/")[0]) in COMPONENTS:
                change["service"] = component
            changes.append(change)
        return changes
