"""What the pool and its own workers say over their pipes. A result travels as a file, not as a message.

The pool sends a `Job`, `Hold` or `NoMoreJobs`. If it closes the pipe instead, the run was interrupted.
"""

import pickle
from pathlib import Path
from typing import IO, Any, TypeAlias

from msgspec import Struct

from snapshot.results.result import Result
from snapshot.workers.job import Job


class NoMoreJobs(Struct):
    pass


class Hold(Struct):
    """Like `NoMoreJobs`, unless the worker has an agent fit for more. Then it answers `Holding`."""


class Holding(Struct):
    pass


class MadeFolder(Struct):
    path: Path
    stays: bool = False  # under --keep


class Began(Struct):
    """The job's time limit runs from now. It may be an earlier job, run again."""

    job: Job


class Finished(Struct):
    """The job that began last has its result in the output folder, unless that could not be written."""

    unwritten: Result | None


class Idle(Struct):
    pass


Message: TypeAlias = MadeFolder | Began | Finished | Idle | Holding
Order: TypeAlias = Job | Hold | NoMoreJobs


def send(pipe: IO[bytes], message: Message | Order) -> None:
    """A message to a process that has gone is dropped; its reader notices the closed pipe."""
    try:
        pipe.write(pickle.dumps(message))
        pipe.flush()
    except (OSError, ValueError):
        pass


def receive(pipe: IO[bytes]) -> Any:
    """None once the other side has gone."""
    try:
        return pickle.load(pipe)
    except Exception:  # a message that a kill cut short can make pickle raise anything
        return None
