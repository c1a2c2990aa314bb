"""Which job an idle worker takes next."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from snapshot.runner import reuse
from snapshot.runner.job import Job

START_MS = 2000  # about what starting an agent costs; a further agent must save more than this


@dataclass(frozen=True)
class Work:
    job: Job
    cost_ms: int  # without the agent's start


class Schedule:
    """Jobs that can share a process form a group; any other job is a group of its own."""

    def __init__(self, work: Iterable[Work]) -> None:
        self._groups: dict[Hashable, list[Work]] = {}
        for number, item in enumerate(sorted(work, key=lambda item: -item.cost_ms)):
            key = reuse.process_key(item.job.scenario) if item.job.keep else number
            self._groups.setdefault(key, []).insert(0, item)
        self._left = {key: sum(item.cost_ms for item in group) for key, group in self._groups.items()}

    def clear(self) -> None:
        self._groups.clear()

    def take(self, own: Hashable, others: list[Hashable]) -> tuple[Hashable, Job] | None:
        """`own` is the group whose agent this worker has running, and `others` are the other workers'."""
        key = own if own in self._groups else self._worth_starting(others)
        if key is None:
            return None
        group = self._groups[key]
        item = group.pop()
        self._left[key] -= item.cost_ms
        if not group:
            del self._groups[key]
        # With nothing left to share it with, a new agent may as well end in the ordinary way.
        return key, item.job if group or key == own else replace(item.job, keep=False)

    def _worth_starting(self, others: list[Hashable]) -> Hashable:
        """The longest group that nobody serves; failing that, one that will outlast another agent's start."""
        if unserved := [key for key in self._groups if key not in others]:
            return max(unserved, key=self._left.__getitem__)
        waits = {key: self._left[key] / others.count(key) for key in self._groups}
        return max((key for key in waits if waits[key] > START_MS), key=waits.__getitem__, default=None)
