"""Messages between the pool and its own workers, over their pipes."""

import pickle
from typing import IO, Any

FINISH = "finish"  # tells a worker that there are no more jobs


def send(pipe: IO[bytes], message: object) -> None:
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
