"""Which variants a command is about, and which of them an agent's habits rule out.

The list depends only on the suite and the flags, so that every shard makes the same one.
"""

import glob
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from string import ascii_lowercase

from snapshot.base.errors import FormatError, UsageError
from snapshot.base.shapes import choice, suggestion
from snapshot.commands.explore import kinds, stories
from snapshot.commands.explore.draft import Draft
from snapshot.commands.explore.kinds import KINDS, PLAIN, Family
from snapshot.commands.explore.point import Varied, points
from snapshot.commands.explore.stories import Story
from snapshot.planning import selection
from snapshot.planning.flags import fitting
from snapshot.planning.options import Options
from snapshot.results.output import Output
from snapshot.results.result import Cell, Habits, Status
from snapshot.suite.scenario import Suite
from snapshot.suite.script_file import NO_ANSWER
from snapshot.suite.steps import PENDING, Op


@dataclass(frozen=True, eq=False)
class Variant:
    story: Story
    kind: str
    family: str
    varied: Varied
    place: str = ""  # such as `2b-load`
    reply: int = 0  # which of the story's was varied, from 1

    @property
    def suffix(self) -> str:
        name = self.story.composition.name
        return f"@{name}" * (name != "default")

    @property
    def key(self) -> str:
        return f"{self.story.name}/{'-'.join(filter(None, (self.kind, self.place)))}{self.suffix}"

    def is_named_by(self, pattern: str) -> bool:
        keys = self.key, self.key.removesuffix(self.suffix)
        return pattern == self.story.name or any(fnmatchcase(key, pattern) for key in keys)

    @property
    def cell(self) -> Cell:
        return Cell(self.story.name + self.suffix, self.family, self.kind, kinds.names().index(self.kind))

    @property
    def draft(self) -> Draft:
        end = len(self.varied.draft.entries)
        return self.varied.draft.spliced(end, end, *self.story.closing)

    def obstacle(self, habits: Habits | None) -> str:
        """Why it would test nothing, by what the plain story showed."""
        varied = self.varied
        if habits is None:
            return "the plain story does not get to its end"
        if varied.reopens and varied.reopens not in habits.reopens:
            method = "session/load" if varied.reopens is Op.LOAD_SESSION else "session/resume"
            return f"the agent does not offer {method}"
        if varied.needs_effect and not habits.changes_files:
            return "the agent does not carry out the story's own calls, perhaps for want of permission"
        asks = [one for one in habits.asks if one.call in (None, (self.reply, varied.call))]
        if varied.answer and not asks:
            return "the agent does not ask for permission there"
        if varied.answer not in ("", PENDING, NO_ANSWER, *(kind for one in asks for kind in one.kinds)):
            return f"the agent does not offer {varied.answer} there"
        return ""


def plain(story: Story) -> Variant:
    return Variant(story, PLAIN, "", Varied(story.draft, next(iter(story.draft.replies), 0)))


def of(story: Story, seed: int) -> Iterator[Variant]:
    yield plain(story)
    for family, rows in KINDS.items() if not story.lacks else ():
        is_left_out = story.is_for_content and family is not Family.CONTENT
        if is_left_out or (family.needs_steps and not story.profile.has_steps):
            continue
        for kind in rows:
            for point in points(story, seed):
                for varied in kind.vary(point):
                    several = varied.call is not None and len(point.calls) > 1
                    call = _letters(varied.call or 0) if several else ""
                    place = "-".join(filter(None, (f"{point.number}{call}", varied.label)))
                    yield Variant(
                        story, kind.name, family, varied, place, story.draft.replies.index(point.at) + 1
                    )


def _letters(index: int) -> str:
    more, last = divmod(index, len(ascii_lowercase))
    return "z" * more + ascii_lowercase[last]


def select(suite: Suite, options: Options) -> list[Variant]:
    """Raises UsageError if a flag selects nothing."""
    if options.composition:
        fitting(choice(list(suite.compositions)))("--composition", options.composition)
    for name in options.kind:
        fitting(choice(kinds.names()))("--kind", name)
    agents = [one for one in suite.compositions.values() if options.composition in ("", one.name)]
    built_in = [
        one for agent in agents for story in stories.built_in(agent) for one in of(story, options.seed)
    ]
    named = {one.key: one for text in options.only for one in _named(suite, text, built_in, options.seed)}
    found = list(named.values()) if options.only else built_in
    found = [one for one in found if not options.kind or {one.kind, one.family} & set(options.kind)]
    found = [one for one in found if one.story.composition in agents]
    if options.platform:
        found = [one for one in found if one.story.settings.get("platform", "posix") == options.platform]
    if options.last_failed:
        failed = set(_failed(Output(Path(options.out))))
        found = [one for one in found if one.key in failed]
    if not found:
        flags = " ".join(options.selecting_flags + ["--last-failed"] * options.last_failed)
        raise UsageError(f"{flags} selects no variant", "Not every kind applies to every agent and story.")
    return found


def _named(suite: Suite, pattern: str, built_in: list[Variant], seed: int) -> list[Variant]:
    """A scenario of the suite, or else a built-in story, or else variants of either by their keys."""
    if own := selection.matching(suite, pattern):
        return [one for key in own for one in of(stories.of_scenario(suite, suite.scenarios[key]), seed)]
    told_in = (
        one for one in suite.scenarios.values() if pattern.rpartition("/")[0] == glob.escape(one.source)
    )
    among = [
        one for scenario in told_in for one in of(stories.of_scenario(suite, scenario), seed)
    ] or built_in
    if found := [one for one in among if one.is_named_by(pattern)]:
        return found
    told = list(dict.fromkeys(one.story.name for one in built_in))
    hint = suggestion(pattern, [*suite.scenarios, *told, *(one.key for one in among)])
    usual = f"Name a scenario that `snapshot list` shows, or one of the stories {', '.join(told)}."
    raise UsageError(f"--only {pattern} selects no scenario, story or variant", hint or usual)


def _failed(output: Output) -> Iterator[str]:
    with suppress(FormatError):
        plan = output.read_plan()
        for key in plan.keys:
            with suppress(FormatError):
                yield from [key] * (output.result_in(plan, key).status is Status.FAILED)
