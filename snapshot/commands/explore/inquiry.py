"""What is done about a finding: it is shrunk, confirmed on a new process, and written as a scenario."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.failure import Finding, Standing, labelled
from snapshot.commands.explore import shrinking, trials
from snapshot.commands.explore.draft import Draft
from snapshot.commands.explore.stories import Story
from snapshot.commands.explore.variants import Variant
from snapshot.results.result import Result
from snapshot.workers.job import Job

_NAME_WIDTH = 60


class Lead(NamedTuple):
    """A finding that some variant has shown."""

    composition: str
    rule: str
    subject: str

    @classmethod
    def all_of(cls, result: Result) -> dict["Lead", Finding]:
        firm = (one for one in result.findings if one.standing is not Standing.NOTE)
        return {cls(result.composition, one.rule, one.subject): one for one in firm}

    @property
    def label(self) -> str:
        return labelled(self.rule, self.subject)

    @property
    def name(self) -> str:
        """Of its scenario. A digest keeps apart the subjects that would be spelled alike."""
        words = self.composition * (self.composition != "default"), self.rule, self.subject
        name = "-".join(re.findall(r"[a-z0-9]+", " ".join(words).lower()))[:_NAME_WIDTH].rstrip("-")
        is_plain = len(name) < _NAME_WIDTH - 1 and re.fullmatch(r"[A-Za-z0-9 /_-]*", self.subject)
        return name if is_plain else f"{name}-{jsonio.digest(list(self), 6)}"


class Proof(NamedTuple):
    story: Story
    draft: Draft


class Attempt(NamedTuple):
    draft: Draft
    is_final: bool


def inquire(lead: Lead, variant: Variant) -> Generator[Attempt, Result, Proof | None]:
    """Yields each run that it needs, and is sent its result."""
    shrinker = shrinking.shrink(variant.draft, partial(trials.is_valid, variant.story))
    try:
        candidate = next(shrinker)
        while True:
            candidate = shrinker.send(lead in Lead.all_of((yield Attempt(candidate, is_final=False))))
    except StopIteration as end:
        small: Draft = end.value
    for draft in [small] + [variant.draft] * (small != variant.draft):
        if lead in Lead.all_of((yield Attempt(draft, is_final=True))):
            return Proof(variant.story, draft)
    return None


@dataclass
class _Open:
    lead: Lead
    variant: Variant
    steps: Generator[Attempt, Result, Proof | None]


class Inquiries:
    """Several side by side in one pool, of which this is the listener."""

    def __init__(self, schedule: Callable[[Variant, str, Attempt], None], proofs: dict[Lead, Proof]) -> None:
        self._proofs = proofs  # gets each as it comes, so that an interrupt loses none
        self._schedule = schedule
        self._waiting: dict[str, _Open] = {}  # by the key of the run that each waits for
        self._numbers = count(1)

    def open(self, lead: Lead, variant: Variant) -> None:
        self._advance(_Open(lead, variant, inquire(lead, variant)), None)

    def started(self, job: Job) -> None:
        pass

    def finished(self, job: Job, result: Result, written: bool) -> None:
        if one := self._waiting.pop(result.key, None):  # a second result comes too late to matter
            self._advance(one, result)

    def _advance(self, one: _Open, result: Result | None) -> None:
        try:
            attempt = one.steps.send(result) if result else next(one.steps)
        except StopIteration as end:
            self._proofs |= {one.lead: end.value} if end.value else {}
            return
        self._waiting[key := f"trial-{next(self._numbers)}"] = one
        self._schedule(one.variant, key, attempt)
