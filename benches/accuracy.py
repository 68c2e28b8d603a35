#!/usr/bin/env python3
"""Fits the analyst's model, and scores each system with weights fitted on the other systems.

usage: benches/accuracy.py [--weights FILE] [--json] DIR...

Each DIR holds scenarios. A `truth.json` beside them may list other accepted names and fault types,
which are added to each `expected.toml` in a temporary copy. Each scenario that has both metrics
and a call graph is also scored without the graph, in a group of its own.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

GRAPH_METRIC = b"traces_service_graph_"


def load_expected(scenario: Path, truth: dict[str, Any]) -> dict[str, Any]:
    expected = tomllib.loads((scenario / "expected.toml").read_text())
    expected.setdefault("group", truth.get("group", scenario.parent.name))
    expected.setdefault("accept", truth.get("accept", []))
    expected.setdefault("accept_fault_types", truth.get("fault_types", []))
    if "root_cause" in expected and not (scenario / "metrics").exists():
        # A journal names a unit or container, whose name contains the label.
        expected["accept"].append(f"*{expected['root_cause']}*")
    return expected


def link_scenario(scenario: Path, output: Path, expected: dict[str, Any], omitted: set[str]) -> None:
    output.mkdir()
    for entry in scenario.iterdir():
        if entry.name not in omitted | {"expected.toml"}:
            (output / entry.name).symlink_to(entry.resolve())
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in expected.items()]
    (output / "expected.toml").write_text("".join(lines))


def link_without_graph(scenario: Path, output: Path, expected: dict[str, Any]) -> None:
    """Links `scenario` without its traces and service graph, if it has either."""
    metrics = {
        file.stem: gzip.decompress(file.read_bytes()) for file in scenario.glob("metrics/*.gz")
    }
    has_graph = any(GRAPH_METRIC in text for text in metrics.values())
    if not metrics or not (has_graph or (scenario / "traces").exists()):
        return
    expected = expected | {"group": f"{expected['group']}, no graph"}
    link_scenario(scenario, output, expected, {"traces", "metrics"} if has_graph else {"traces"})
    if has_graph:
        (output / "metrics").mkdir()
        for name, text in metrics.items():
            lines = [line for line in text.splitlines(True) if GRAPH_METRIC not in line]
            (output / "metrics" / name).write_bytes(b"".join(lines))


def prepare_scenarios(directories: list[Path], output: Path) -> None:
    for directory in directories:
        truth_file = directory / "truth.json"
        truths = json.loads(truth_file.read_text()) if truth_file.exists() else {}
        for scenario in sorted(file.parent for file in directory.glob("*/expected.toml")):
            expected = load_expected(scenario, truths.get(scenario.name, {}))
            name = f"{directory.name}.{scenario.name}"
            link_scenario(scenario, output / name, expected, set())
            if "root_cause" in expected:
                link_without_graph(scenario, output / f"{name}.no-graph", expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--weights", type=Path, help="where to write the fitted weights")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    binary = os.environ.get("SENTINEL", "target/release/sentinel")
    with tempfile.TemporaryDirectory() as temporary:
        prepare_scenarios(arguments.directories, Path(temporary))
        weights = arguments.weights or Path(temporary, "weights.toml")
        command = [binary, "eval", temporary, "--no-llm", "--jobs", "2", "--fit", str(weights)]
        return subprocess.run(command + ["--json"] * arguments.json, timeout=3600).returncode


if __name__ == "__main__":
    sys.exit(main())
