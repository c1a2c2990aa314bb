"""Every task, in the order that `--help` lists them."""

from invoke.collection import Collection

from snapshot.cli import completion, starting, tasks

TASKS = (*starting.TASKS, *tasks.TASKS, completion.completion)


def collection() -> Collection:
    return Collection(*TASKS)
