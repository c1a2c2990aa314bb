"""Every task, in the order that `--help` lists them."""

from invoke.collection import Collection

from snapshot.cli import tasks

TASKS = tasks.TASKS


def collection() -> Collection:
    return Collection(*TASKS)
