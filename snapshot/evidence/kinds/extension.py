"""The conversation file under `evidence: extension`: what the model was told, as far as that is the author's.

No log stands behind it, so nothing in it is cut short. It leaves out the agent's own prompt, its frames, and
whether it asks for permission.
"""

import re
from collections.abc import Iterator
from functools import partial

from snapshot.base.failure import FailureKind
from snapshot.base.jsonio import Json, map_strings
from snapshot.checks.mcp import deliveries, fates
from snapshot.checks.mcp.fates import Fate
from snapshot.checks.mcp.model_view import ModelView
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import sections
from snapshot.evidence.changes.grouping import FileMismatch
from snapshot.evidence.kinds import conversation
from snapshot.evidence.kinds.conversation import indented, word
from snapshot.evidence.kinds.kind import Files, Kind, Rendering, Writing, of_explained
from snapshot.evidence.own_words import OwnWords
from snapshot.formats import dialogue, names
from snapshot.formats.dialogue import End, Prompt, ToolCall
from snapshot.formats.model_request import ModelRequest
from snapshot.suite import servers
from snapshot.suite.composition import HOME
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import Family, Folder
from snapshot.suite.scenario import Scenario
from snapshot.suite.servers import LOOKUP_ID, McpConventions
from snapshot.suite.story import Story

TITLE = "# What the model is told in this scenario. `snapshot refresh` writes this file."


class _Telling:
    def __init__(self, run: Rendering) -> None:
        self._run, self._trace, self._shown = run, run.trace, run.shown
        self._view = ModelView(run.trace)
        self._answers = {id(call): answer for call, _, answer in deliveries.answers(self._view, run.trace)}
        files, home = run.trace.files, run.scenario.composition.home
        # A workspace may hold an old copy of a plugin, and of equal sources the first counts.
        sources = [(one.path, one.text) for one in (*files.in_home, *files.before) if one.kind == "text"]
        sources += ((HOME + path, text) for path, text in home.items() if isinstance(text, str))
        self._own = OwnWords(sources, set(run.trace.typed).difference(run.trace.expanded))
        story = run.case.story
        self._is_answered = {call.id for call in (story.calls if story else ()) if call.answers}

    def sections(self) -> Iterator[list[str]]:
        yield [TITLE]
        yield [line for offer in deliveries.offers(self._view) for line in self._offer(offer)]
        for role in range(len(self._trace.dialogue.roles)):
            yield [f"== child {role}", *self._powers(role)] if role else []
            prompts = 0
            for part in conversation.with_hooks(self._trace.dialogue, role, self._run.hooks):
                if isinstance(part, list):
                    yield list(conversation.lines_of(part))
                elif isinstance(part, ToolCall):
                    yield from self._call(part) if part.id != LOOKUP_ID else ()
                elif part != End("completed"):
                    yield [self._shown(line, "") for line in conversation.lines_of(part)]
                if isinstance(part, Prompt):
                    prompts += 1
                    served = (one for one in self._trace.served if one.role == role)
                    first = next((one.request for one in served if role or one.prompts == prompts), None)
                    yield from self._context(first)
        for request in self._view.requests:
            yield from self._context(request)
        yield from self._files()

    def _powers(self, role: int) -> Iterator[str]:
        """The author of a subagent chooses its tools and its model. Those of the agent's own are left out."""
        parent, child = (
            next((one.request for one in self._trace.served if one.role == r), None) for r in (0, role)
        )
        if parent and child and self._own.is_own(child.system or ""):
            yield from conversation.field("tools", ", ".join(sorted(child.offered)) or "none")
            yield from conversation.field("model", child.model) if child.model != parent.model else ()

    def _offer(self, offer: deliveries.Offer) -> Iterator[str]:
        fared = ", ".join(f"{part.name} {part.arrival}" for part in offer.parts)
        yield (
            f"offered: {word(servers.PREFIX + offer.tool)}"
            + f" as {word(offer.called)}" * bool(offer.called)
            + f" ({fared})"
        )
        for text in dict.fromkeys(
            part.got for part in offer.parts if part.arrival.fate is Fate.CHANGED and part.got
        ):
            yield from indented(self._shown(text, ""), "  | ")

    def _context(self, request: ModelRequest | None) -> Iterator[list[str]]:
        for name, phrases in self._own.new_in(request).items():
            source = self._run.scenario.composition.in_sources(name)
            yield [f"from {word(source)}", *(f"  | {self._shown(phrase, '')}" for phrase in phrases)]

    def _call(self, call: ToolCall) -> Iterator[list[str]]:
        named = self._view.tool_of(call)
        name = f"{servers.PREFIX}{named[0].name}/{named[1]}" if named else call.name
        told = deliveries.shown_to_model(self._view.told(call), self._answers.get(id(call)), self._trace)
        remarks = [f"permission: {word(answer)}" for answer in call.answers if call.id in self._is_answered]
        remarks += ["failed"] * any(one.get("isError") for one in told) if told else ["no result"]
        lines = [f"tool: {word(name)}" + f" ({', '.join(remarks)})" * bool(remarks)]
        lines += conversation.arguments(call.arguments, partial(map_strings, change=self._shown))
        for block in (block for message in told for block in message["content"]):
            lines += indented(self._shown(fates.as_text(block), ""), "  | ")
        yield lines
        yield from self._context(self._view.answering(call))

    def _files(self) -> Iterator[list[str]]:
        files = self._trace.files
        changed = files.changed if self._run.scenario.manifest.workspace_final else {}
        lines = [f"  {how} {word(path)}" for path, how in changed.items()]
        lines += (f"  left {word(self._shown(name, ''))} beside the workspace" for name in files.strays)
        yield ["files", *lines] * bool(lines)
        git = map_strings(files.git, self._shown)
        yield ["git", *(line for pair in git.items() for line in conversation.field(*pair))] * bool(git)


def _calls(text: str) -> list[list[str]]:
    """The lines that say what each call asked for."""
    found = (section.splitlines() for section in text.split("\n\n") if section.startswith("tool: "))
    return [
        [" ".join(first.split(" ")[:2]), *(one for one in rest if not one.startswith("  |"))]
        for first, *rest in found
    ]


def has_new_calls(scenario: Scenario, actual: Actual, tree: Tree) -> bool:
    path = f"{scenario.key}/{names.CONVERSATION}"
    return tree.exists(path) and _calls(tree.text(path)) != _calls(actual.outputs[names.CONVERSATION])


def _is_text(folder: Folder) -> None:
    folder.text(folder.path(names.CONVERSATION))


def _says(story: Story, conventions: McpConventions) -> Iterator[str]:
    """The lines that a run of it must give."""
    for entry in (entry for role in story.script.roles for entry in role.entries):
        for part in dialogue.of_stream(entry.chunks):
            if isinstance(part, dialogue.Words):
                yield from conversation.lines_of(part)
            elif isinstance(part, ToolCall) and part.id != LOOKUP_ID:
                inner = conventions.through and conventions.through.unwrapped(part.name, part.arguments)
                yield from conversation.arguments(inner[1] if inner else part.arguments)
    yield from (line for step in story.input.steps for line in indented(step.text) if step.text)


def _is_current(folder: Folder) -> None:
    path = folder.path(names.CONVERSATION)
    if folder.faults or folder.manifest.lenient or not (folder.story and (stored := folder.text(path))):
        return
    lines = set(stored.splitlines())
    # A token may stand for any text.
    vague = [re.sub(r"\\\{\\\{.*\\\}\\\}", ".*", re.escape(line)) for line in lines if "{{" in line]
    wanted = conversation.as_file([list(_says(folder.story, folder.scenario.composition.mcp))]).splitlines()
    unsaid = (line for line in wanted if line not in lines and "{{" not in line)
    if len(_calls(stored)) < len(folder.story.calls) or any(
        not any(re.fullmatch(one, line) for one in vague) for line in unsaid
    ):
        message = f"{folder.key}: {names.SCRIPT} has changed since the evidence was stored"
        folder.report(message, "Run `snapshot refresh`.", folder.path(names.SCRIPT))


class ToldConversation(Kind[str]):
    families = (
        Family(
            re.escape(names.CONVERSATION), lambda _: [names.CONVERSATION], "", "", "{key}/{file} is missing"
        ),
    )
    guards = (_is_text,)
    audits = (_is_current,)

    def outputs(self, run: Rendering) -> dict[str, Json]:
        return {names.CONVERSATION: conversation.as_file(_Telling(run).sections())}

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> str:
        return tree.text(f"{scenario.key}/{names.CONVERSATION}").rstrip("\n") + "\n"

    def compare(self, scenario: Scenario, expected: str, actual: Actual) -> list[FileMismatch]:
        found = list(
            sections.differences(expected, actual.outputs[names.CONVERSATION], scenario.composition.mcp)
        )
        path, lines = f"{scenario.key}/{names.CONVERSATION}", range(1, expected.count("\n") + 1)
        return of_explained(
            FailureKind.CONVERSATION, "the model is told something else", found, path, actual, lines
        )

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        return {f"{scenario.key}/{names.CONVERSATION}": actual.output_bytes(names.CONVERSATION)}
