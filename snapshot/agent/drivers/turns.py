"""The input of the profiles that have no `input.json`: the turns of the script, or of the parent fixture."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from snapshot.agent.drivers.context import DriverContext, Phase
from snapshot.base import waiting
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import Json, JsonObject, map_strings, objects
from snapshot.formats import messages, script
from snapshot.formats.log import Log
from snapshot.formats.tokens import NUMBERED, TOKEN, unescape
from snapshot.suite.steps import Step
from snapshot.suite.story import Story

_HINT = "If the agent was meant to change, record the scenario again."


@dataclass(frozen=True)
class Turn:
    number: int
    content: list[JsonObject] | None  # None for a turn that the agent starts itself
    replies: int = 0  # from `script.yml`: how many the parent is to have had before the next prompt


def manifest_task(context: DriverContext) -> str:
    if context.scenario.manifest.task is None:
        raise FormatError(
            f"{context.scenario.name}: no accepted or exceptional task input",
            "Give the task as `input.task` in snapshot.yml.",
        )
    return context.scenario.manifest.task


def _of_story(context: DriverContext, story: Story) -> Iterator[Turn]:
    """Each is numbered when its time comes, since the agent may start turns of its own in between."""
    entries = story.script.roles[0].entries
    for count, step in enumerate((beat for beat in story.beats if isinstance(beat, Step)), 1):
        due = 0 if context.is_lenient else sum(entry.prompts <= count for entry in entries)
        yield Turn(context.turns_ended + 1, step.blocks, due)


def turns(context: DriverContext) -> Iterable[Turn]:
    """Each prompt of the script, each closed turn of the fixture, or one turn for `input.task`."""
    if context.case.story:
        return _of_story(context, context.case.story)
    found: list[Turn] = []
    content = None
    for event in context.case.fixture.events if context.case.fixture else ():
        if content is None and (typed := messages.typed([event])):
            content = objects(typed[0].get("content"))
        elif event["type"] == "turn/end":
            found.append(Turn(len(found) + 1, content))
            content = None
    if any(turn.content for turn in found):
        return found
    return [Turn(1, [{"type": "text", "text": manifest_task(context)}])]


def filled(context: DriverContext, value: Json, sessions: list[str]) -> Json:
    """Recorded input with this run's paths and session ids in it."""
    places = context.agent.places().values

    def live(token: str) -> str:
        match = NUMBERED.fullmatch(token)
        if not match or match[1] != "session":
            return places.get(token, token)
        if int(match[2]) > len(sessions):
            raise AgentError(f"{context.scenario.name}: session token {match[2]} has not bound", _HINT)
        return sessions[int(match[2]) - 1]

    return map_strings(value, lambda text, _: unescape(TOKEN.sub(lambda match: live(match[0]), text)))


async def await_turn(context: DriverContext, turn: Turn, events: Callable[[], list[JsonObject]]) -> None:
    def count(kind: str) -> int:
        return sum(event["type"] == kind for event in events())

    context.phase, context.doing = Phase.PROMPTED, f"turn {turn.number}"
    if not await waiting.until(lambda: count("turn/start") >= turn.number):
        raise AgentError(f"the agent did not start turn {turn.number}, which the fixture has", _HINT)
    # A turn may run a slow tool; only the scenario's own time limit bounds it.
    await waiting.until(lambda: count("turn/end") >= turn.number, float("inf"))

    def had_replies() -> bool:
        logged = script.replies(Log({"version": context.scenario.composition.log_version}, events()))
        return len(logged) >= turn.replies

    # The replies that are left are for turns which the agent starts itself, as when a child reports.
    context.turns_ended = turn.number
    while turn.replies and (count("turn/start") > context.turns_ended or not had_replies()):
        if not await waiting.until(lambda: count("turn/start") > context.turns_ended):
            return  # the model server names what was left over
        context.turns_ended += 1
        await waiting.until(lambda: count("turn/end") >= context.turns_ended, float("inf"))


async def await_trailing(context: DriverContext, events: Callable[[], list[JsonObject]]) -> None:
    """Wait for what the fixture has after its last turn, such as a late title."""
    if context.case.story and (titles := len(context.case.story.script.titles)):
        await waiting.until(lambda: sum(map(script.is_title, events())) >= titles)
    trailing = messages.after_last(context.case.fixture, "turn/end") if context.case.fixture else None
    wanted = [event["type"] for event in trailing or ()]

    def missing() -> list[str]:
        seen = iter(event["type"] for event in messages.after_last(Log({}, events()), "turn/end") or ())
        return [kind for kind in wanted if kind not in seen]

    if not await waiting.until(lambda: not missing()):
        raise AgentError(
            f"the agent did not log {missing()[0]} after its last turn, as the fixture does", _HINT
        )
