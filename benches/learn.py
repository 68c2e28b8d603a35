"""Times the regression set with no model.

Usage: python3 benches/learn.py BINARY INCIDENTS [--cases 100] [--variants]

Each labelled scenario in INCIDENTS is investigated and given its true cause, so that
`sentinel learn` keeps it as a case. Scenarios are used again if there are too few.
"""

import argparse
import itertools
import json
import os
import resource
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("incidents", type=Path)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--variants", action="store_true", help="also time the variants")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        environment = {"PATH": os.environ["PATH"], "HOME": home, "SENTINEL_DATA_DIR": home}

        def sentinel(*words: str) -> str:
            command = [str(args.binary), *words, "--json"]
            done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
            if done.returncode > 1:
                raise SystemExit(f"{' '.join(command)} failed")
            return done.stdout

        def timed(label: str, *words: str) -> None:
            wall, cpu = time.monotonic(), cpu_seconds()
            count = len(json.loads(sentinel(*words)))
            wall, cpu = time.monotonic() - wall, cpu_seconds() - cpu
            print(f"{label}: {count} cases in {wall:.1f} s ({cpu:.1f} s of CPU)", flush=True)

        # Only runs that were right are confirmed, so that this times replays and no search for a fix.
        confirmed = 0
        labels = sorted(args.incidents.glob("*/expected.toml"))
        for label in itertools.chain.from_iterable([labels] * args.cases):
            cause = tomllib.loads(label.read_text()).get("root_cause")
            report = json.loads(sentinel("ask", "--scenario", str(label.parent)))
            if cause is None and report["verdict"] != "cause_found":
                sentinel("learn", "correct", report["id"], "--no-fault")
            elif [suspect["name"] for suspect in report["suspects"][:1]] == [cause]:
                sentinel("learn", "correct", report["id"], "--cause", str(cause))
            else:
                continue
            confirmed += 1
            if confirmed == args.cases:
                break

        timed("freezing", "learn")
        timed("regression set", "learn", "test")
        if args.variants:
            timed("with variants", "learn", "test", "--variants")


if __name__ == "__main__":
    main()
