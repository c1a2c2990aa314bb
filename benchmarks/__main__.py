"""Print each figure beside its target. Exits 1 if one is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measures import Bench
from snapshot.planning.options import usable_cores

MEASURES = (
    *("mixed", "shipped", "opencode", "reuse", "kept", "single", "confine", "changed", "watch", "details"),
    *("rules", "sliding", "long", "classes", "scale", "memory", "session", "explore"),
)
# Two measure the project. The others install many agents, or take long.
ON_REQUEST = ("tests", "ci", "bugs", "explored", "seeded", "agents", "mcp", "causes")


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=MEASURES + ON_REQUEST, help="take only this measure; repeats"
    )
    parser.add_argument("--scenarios", type=int, default=150, help="the size of the generated dsh suites")
    arguments = parser.parse_args()
    print(f"{usable_cores()} cores, Python {sys.version.split()[0]}, {sys.platform}", flush=True)
    missed = False
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root), arguments.scenarios)
        for figure in (figure for name in arguments.only or MEASURES for figure in getattr(bench, name)()):
            missed |= not figure.met
            target = f"at {'least' if figure.at_least else 'most'} {figure.target:g}{figure.unit}"
            verdict = "met   " if figure.met else "MISSED"
            print(
                f"{verdict} {figure.name}: {figure.value:.2f}{figure.unit} ({target}); {figure.detail}",
                flush=True,
            )
    return int(missed)


sys.exit(main())
