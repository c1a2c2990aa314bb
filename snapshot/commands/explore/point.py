"""A reply of a story, as a place at which to vary it, and the variants that come of that."""

import posixpath
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from snapshot.base.jsonio import JsonObject, as_list
from snapshot.commands.explore import draft
from snapshot.commands.explore.draft import Draft
from snapshot.commands.explore.stories import Story
from snapshot.suite import script_file, verbs
from snapshot.suite.composition import CWD
from snapshot.suite.speller import Speller
from snapshot.suite.steps import Op
from snapshot.suite.verbs import Act


class Varied(NamedTuple):
    """A story up to the end of the turn that was varied, and what must happen for it to be a test."""

    draft: Draft
    reply: int  # where the one stands that must be served
    call: int | None = None  # of the story's reply
    label: str = ""  # tells it from the others of its kind at that reply or call
    answer: str = ""  # that the call's request for permission must get
    has_command: bool = False  # that must have started
    reopens: Op | None = None
    needs_effect: bool = False  # it tests nothing in an agent that refuses the story's own calls


class Spelled(NamedTuple):
    """A call in the agent's own words."""

    fields: JsonObject  # all but its text
    key: str  # `arguments` or `input`
    text: str

    def saying(self, text: str) -> JsonObject:
        return {**self.fields, self.key: text}


@dataclass(frozen=True)
class Point:
    story: Story
    at: int
    seed: int

    @property
    def number(self) -> int:
        return sum(self.story.fixed <= at <= self.at for at in self.story.draft.replies)

    @cached_property
    def random(self) -> random.Random:
        return random.Random(f"{self.seed}/{self.story.name}/{self.at}")

    @cached_property
    def turn(self) -> range:
        return self.story.draft.turn(self.at)

    @property
    def so_far(self) -> Draft:
        """To the end of this turn."""
        return replace(self.story.draft, entries=self.story.draft.entries[: self.turn.stop])

    @property
    def reply(self) -> JsonObject:
        return self.story.draft.entries[self.at]

    @cached_property
    def calls(self) -> list[JsonObject]:
        return draft.calls_of(self.reply)

    def spelled(self, index: int) -> Spelled:
        call = Speller(self.story.composition, self.story.draft.seed).reply(self.calls[index])
        key = "input" if "input" in call else "arguments"
        given = call.get(key, {})
        text = script_file.as_json_text(given) if isinstance(given, dict) else "".join(as_list(given))
        return Spelled({name: call[name] for name in ("tool", "namespace") if name in call}, key, text)

    def acts(self) -> Iterator[tuple[int, Act]]:
        """Of each call that has the form of a verb, with its path from the workspace."""
        for index, call in enumerate(self.calls):
            spelled, tools = self.spelled(index), self.story.composition.tools
            if act := verbs.written(call) or verbs.act_of(tools, spelled.fields["tool"], spelled.text):
                yield index, act._replace(path=act.path and posixpath.normpath(act.path.removeprefix(CWD)))

    def before(self, *replies: JsonObject) -> Varied:
        """These come first, so that an agent which asks again gets the story's own reply."""
        return Varied(self.so_far.spliced(self.at, self.at, *replies), self.at)

    def instead(self, reply: JsonObject) -> Varied:
        return Varied(self.so_far.spliced(self.at, self.at + 1, reply), self.at)

    def ending(self, *replies: JsonObject) -> Varied:
        """These take the place of the rest of the turn."""
        return Varied(self.so_far.spliced(self.at, self.turn.stop, *replies), self.at)

    def with_call(self, index: int, *calls: JsonObject) -> JsonObject:
        """The reply, with these in place of that call."""
        return draft.with_calls(self.reply, [*self.calls[:index], *calls, *self.calls[index + 1 :]])

    def copy_with(self, calls: Sequence[JsonObject]) -> JsonObject:
        """A reply to go before this one, which keeps its own ids and answers."""
        bare = [{key: one for key, one in call.items() if key not in ("id", "answer")} for call in calls]
        return draft.with_calls({key: self.reply[key] for key in self.reply.keys() & {"reasoning"}}, bare)


def points(story: Story, seed: int) -> Iterator[Point]:
    """A turn that has a failure or a cancel of its own is left alone from there on."""
    entries = story.draft.entries
    for at in (at for at in story.draft.replies if at >= story.fixed):
        turn = story.draft.turn(at)
        is_odd = any(entries[n].keys() & {"error", "hang", "chunks"} for n in range(turn.start, at + 1))
        if "prompt" in entries[turn.start] and not is_odd:
            yield Point(story, at, seed)
