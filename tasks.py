"""The package's tasks, and the maintainers' own. Arguments after `--` go to the tool that a task runs."""

import subprocess
import sys
from pathlib import Path

from invoke.collection import Collection
from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import task

from snapshot.cli.tasks import TASKS

ROOT = Path(__file__).parent


def _passed_on() -> list[str]:
    # Invoke's own remainder is one string, which loses the quoting.
    return sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []


def _run_all(*commands: list[str]) -> None:
    """Run each with this Python, even after one has failed."""
    statuses = [subprocess.run([sys.executable, *command], cwd=ROOT).returncode for command in commands]
    if any(statuses):
        raise Exit(code=1)


@task
def tests(c: Context) -> None:
    """Run the tests."""
    # By file, or every worker would repeat each module's fixtures, some of which are whole runs.
    _run_all(["-m", "pytest", "--numprocesses=auto", "--dist=loadfile", *_passed_on()])


@task
def lint(c: Context) -> None:
    """Check style, types and the order of imports between packages."""
    layers = "from importlinter.cli import lint_imports_command as main; main()"
    _run_all(["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"], ["-c", layers])


@task
def bench(c: Context) -> None:
    """Measure speed and memory against their targets."""
    _run_all(["-m", "benchmarks", *_passed_on()])


@task
def fixtures(c: Context) -> None:
    """Write the generated files: the canonical transcript, the JSON Schemas and the reference pages."""
    import docgen
    from snapshot.suite import schemas
    from snapshot.transcript import generate

    for folder, contents in (
        ("snapshot/transcript", generate.generated()),
        ("snapshot/suite/schemas", schemas.generated()),
        ("docs/reference", docgen.generated()),
    ):
        for name, text in contents.items():
            (ROOT / folder / name).write_bytes(text.encode())


namespace = Collection(*TASKS, tests, lint, bench, fixtures)
