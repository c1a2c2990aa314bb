"""The tasks. Each imports what it needs when it runs, so that `--help` and completion stay quick."""

from collections.abc import Sequence
from pathlib import Path

from invoke.context import Context

from snapshot.base.errors import UsageError
from snapshot.cli.command import Command, command
from snapshot.cli.flags import options


def _run(mode: str, flags: dict[str, object]) -> str:
    if mode != "replay" and flags["shard"]:
        raise UsageError(
            f"{mode} refuses --shard", "A header class is stored whole. Select with --only instead."
        )
    from snapshot.cli import running

    return running.run(options(mode, flags))


@command()
def replay(
    c: Context,
    suite: str = "",
    out: str = "",
    only: Sequence[str] = (),
    platform: str = "",
    jobs: str = "",
    shard: str = "",
    timeout: str = "",
    strict: bool = False,
    fresh: bool = False,
    changed: bool = False,
    last_failed: bool = False,
    fail_fast: bool = False,
) -> str:
    """Run the agent against the recorded model, and compare with the evidence.

    Needs no key, and writes only under --out.
    """
    return _run("replay", locals())


_WRITING = {
    "shard": ("I/N", "Refused: a header class is stored whole."),
    "fresh": ("", "Always so in this mode."),
}


@command(own_help=_WRITING)
def record(
    c: Context,
    suite: str = "",
    out: str = "",
    only: Sequence[str] = (),
    platform: str = "",
    jobs: str = "",
    shard: str = "",
    timeout: str = "",
    strict: bool = False,
    fresh: bool = False,
    last_failed: bool = False,
    fail_fast: bool = False,
    upstream: str = "",
) -> str:
    """Record the live scenarios from a real model.

    Needs the provider's key. A recording is stored only if it replays and holds no secret.
    """
    return _run("record", locals())


@command(own_help=_WRITING)
def refresh(
    c: Context,
    suite: str = "",
    out: str = "",
    only: Sequence[str] = (),
    platform: str = "",
    jobs: str = "",
    shard: str = "",
    timeout: str = "",
    strict: bool = False,
    fresh: bool = False,
    last_failed: bool = False,
    fail_fast: bool = False,
) -> str:
    """Run the agent against the recorded model, and rewrite the evidence.

    Needs no key. An existing workspace.expected/ is compared, never rewritten; accept changes it.
    """
    return _run("refresh", locals())


@command()
def stress(
    c: Context,
    runs: str = "",
    seed: str = "",
    suite: str = "",
    out: str = "",
    only: Sequence[str] = (),
    platform: str = "",
    jobs: str = "",
    timeout: str = "",
) -> str:
    """Repeat scenarios under varied stream timing, and name what is unstable.

    Prints the suite.yml lines that would settle each varying value. Writes only under --out.
    """
    from snapshot.cli import running

    return running.run(options("stress", locals()))


@command()
def check(c: Context, suite: str = "", out: str = "", only: Sequence[str] = ()) -> str:
    """Make every check that needs no run, and no agent."""
    from snapshot.cli import running

    return running.check(options("check", locals()))


@command("list")
def list_(
    c: Context,
    suite: str = "",
    out: str = "",
    only: Sequence[str] = (),
    platform: str = "",
    shard: str = "",
    last_failed: bool = False,
    json: bool = False,
) -> None:
    """Print the keys of the selected scenarios."""
    from snapshot.cli import running

    running.listing(options("replay", locals()), json)


@command()
def accept(c: Context, suite: str = "", out: str = "", only: Sequence[str] = ()) -> str:
    """Store the last run's actual output as the new evidence.

    Takes the scenarios that failed by differing, workspace.expected/ included.
    """
    from snapshot.cli import running

    return running.accept(options("accept", locals()))


@command(own_help={"suite": ("DIR", "Also fail if no part ran some scenario of this suite.")})
def report(c: Context, from_: Sequence[str] = (), suite: str = "", out: str = "") -> str:
    """Merge the output folders of shards and platforms into one report."""
    if not from_:
        raise UsageError("report needs --from DIR", "Give it once for each part's output folder.")
    from snapshot.cli import running

    return running.report(list(from_), suite, options("report", {"out": out}).out)


@command()
def show(c: Context, path: str) -> None:
    """Print a scenario or an events.jsonl as a conversation."""
    from snapshot.report import show

    show.show(Path(path))


TASKS: tuple[Command, ...] = (replay, record, refresh, stress, check, list_, accept, report, show)
