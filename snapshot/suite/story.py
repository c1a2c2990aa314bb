"""`script.yml`, read: what the client does and what the model replies, in the order that it happens.

The file's order is the run's. A reply belongs to the prompt above it, and waits for the replies above it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec import convert, structs

from snapshot.base import jsonio, limits, shapes, yamlio
from snapshot.base.errors import ScriptError
from snapshot.base.jsonio import Json, JsonObject, as_list, dig
from snapshot.base.shapes import Problem
from snapshot.base.yamlio import KeyPath, YamlDocument
from snapshot.formats import chunks, names, placeholders
from snapshot.formats.script import Milestone, RoleScript, Script, ScriptEntry
from snapshot.suite import script_file, servers, steps, verbs
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.profiles import Profile
from snapshot.suite.scenario import Scenario
from snapshot.suite.script_file import NO_ANSWER
from snapshot.suite.servers import McpTool
from snapshot.suite.speller import Speller
from snapshot.suite.steps import Elicited, InputScript, Op, ScriptedCall, Step
from snapshot.suite.workspace import Seed

_ONLY_ACP = "only a scenario with `profile: acp` can have"


class Reply(NamedTuple):
    role: int
    entry: ScriptEntry


class Title(NamedTuple):
    entry: ScriptEntry


Beat: TypeAlias = Step | Reply | Title


@dataclass(frozen=True)
class Story:
    file: str
    beats: list[Beat]
    calls: list[ScriptedCall]
    tasks: dict[int, str | None]  # what each child is asked, by role
    elicited: list[Elicited]
    returns: list[tuple[McpTool, Json]]  # the answers of stub servers

    @property
    def input(self) -> InputScript:
        """With the opening steps that the file leaves out."""
        own = [beat for beat in self.beats if isinstance(beat, Step)]
        first = next((n for n, step in enumerate(own) if step.op not in steps.NEED_NO_SESSION), None)
        if first is not None and own[first].op is not Op.NEW_SESSION:
            own.insert(first, Step(Op.NEW_SESSION))
        if all(step.op is not Op.INITIALIZE for step in own):
            own.insert(0, Step(Op.INITIALIZE))
        kinds = tuple(kind for call in self.calls for kind in call.answers if kind != NO_ANSWER)
        return InputScript(tuple(own), kinds, tuple(self.calls), self.file, tuple(self.elicited))

    @property
    def script(self) -> Script:
        replies = [beat for beat in self.beats if isinstance(beat, Reply)]
        roles = [
            RoleScript([one.entry for one in replies if one.role == role], self.tasks.get(role))
            for role in range(1 + len(self.tasks))
        ]
        titles = [beat.entry for beat in self.beats if isinstance(beat, Title)]
        return Script(roles, titles, file=self.file, authored=True)

    @property
    def digest_of_calls(self) -> str:
        """Changes with the tool calls and their answers, which are what reaches the workspace."""
        blocks = [block for beat in self.beats if isinstance(beat, Reply) for block in beat.entry.calls]
        answers = [list(call.answers) for call in self.calls]
        more = [[one.action, one.content] for one in self.elicited] + [answer for _, answer in self.returns]
        return jsonio.digest([blocks, answers, *more], 12)


def read(tree: Tree, scenario: Scenario) -> Story | None:
    """None for a scenario without the file. Raises FormatError, which lists every fault."""
    path = f"{scenario.source}/{names.SCRIPT}"
    if not tree.exists(path):
        return None
    document = yamlio.parse(tree.text(path, limits.CONFIG_BYTES), path)
    seed = tree.root / scenario.source / names.SEED
    return parse(document, scenario.profile, scenario.composition, seed, not scenario.manifest.lenient)


def parse(
    document: YamlDocument,
    profile: Profile,
    composition: Composition | None = None,
    seed: Path | Seed | None = None,
    looks_up: bool = False,
) -> Story:
    """Without the `composition`, calls keep the names that the file gives them.

    With `looks_up`, the model first asks for the servers' tools, if its agent holds those back.
    """
    shapes.refuse(shapes.located(document, "script", shapes.respelled(document)))
    shapes.refuse(shapes.located(document, "script", script_file.SCRIPT.check(document.value, ())))
    reader = _Reader(document, profile, composition, Speller(composition, seed))
    reader.lookup = composition.mcp.through if looks_up and composition and composition.mcp_servers else None
    shapes.refuse(shapes.located(document, "script", reader.read()))
    tasks = dict(sorted(reader.tasks.items()))
    return Story(document.label, reader.beats, reader.calls, tasks, reader.elicited, reader.returns)


class _Reader:
    """Takes a file of the right shape entry by entry, and yields what is wrong with their order."""

    def __init__(
        self, document: YamlDocument, profile: Profile, composition: Composition | None, speller: Speller
    ) -> None:
        self._document, self._profile, self._composition = document, profile, composition
        self._speller = speller
        self.lookup: servers.Gateway | None = None  # until the parent's first reply
        self.elicited: list[Elicited] = []
        self.returns: list[tuple[McpTool, Json]] = []
        self.beats: list[Beat] = []
        self.calls: list[ScriptedCall] = []
        self.tasks: dict[int, str | None] = {}
        self._numbers = count(1)
        self._served: Counter[int] = Counter()
        self._prompts = self._turns_ended = 0
        self._at_rest = False  # whether the parent's last reply ended a turn
        self._open: int | None = None  # where the `prompt` stands that the coming replies are to
        self._asked: KeyPath = ()  # and where it is written
        self._cancelled = False
        self._children: dict[int, KeyPath] = {}

    def read(self) -> Iterator[Problem]:
        for index, entry in enumerate(self._document.value):
            entry, place = entry if isinstance(entry, dict) else {"text": entry}, (index,)
            if "prompt" in entry or "step" in entry:
                yield from self._close_turn()
                yield from self._step(entry, place)
            elif "elicitation" in entry:
                yield from self._elicitation(entry["elicitation"], place)
            elif not self._prompts:
                yield Problem(place, "answers no prompt", "Begin the script with `- prompt: TEXT`.")
                return
            elif "title" in entry:
                after = Milestone(turns=max(self._turns_ended, 1))
                title = chunks.reply([{"type": "text", "text": entry["title"]}])
                self.beats.append(Title(ScriptEntry("chunks", title, after=after, line=self._line(place))))
            elif "child" in entry:
                yield from self._child(entry, place)
            else:
                self._look_up(place)
                yield from self._reply(entry, place, 0)
        yield from self._close_turn()
        yield from self._tell_children_apart()

    def _look_up(self, place: KeyPath) -> None:
        gateway, self.lookup = self.lookup, None
        if gateway and gateway.lookup:
            call = {"tool": gateway.tool, "input": gateway.lookup, "id": servers.LOOKUP_ID}
            stream = script_file.stream(call, count())
            entry = ScriptEntry("chunks", stream, line=self._line(place), prompts=self._prompts)
            self.beats.append(Reply(0, entry))
            self._served[0] += 1

    def _line(self, place: KeyPath) -> int:
        return self._document.line(place)

    def _step(self, entry: JsonObject, place: KeyPath) -> Iterator[Problem]:
        given = entry.get("step", entry.get("prompt"))
        if "prompt" in entry:
            self._open, self._asked = len(self.beats), place
            kind, field = (Op.PROMPT, "text") if isinstance(given, str) else (Op.PROMPT_CONTENT, "content")
            given = {"op": kind, field: given}
        step = convert({"op": given} if isinstance(given, str) else given, Step)
        self.beats.append(structs.replace(step, line=self._line(place)))
        self._prompts += step.op in steps.PROMPTS
        self._cancelled = False
        profile = self._profile
        if profile.takes_task and self._prompts > 1 and step.op in steps.PROMPTS:
            hint = "For several turns, use `profile: acp`."
            yield Problem(place, f"is a second prompt, but a {profile.name} scenario has one", hint)
        elif step.op is Op.PROMPT_CONTENT and not (profile.has_steps or profile.takes_blocks):
            yield Problem(place, f"has content blocks, which {profile.name} cannot send", "Give it as text.")
        elif step.op not in (Op.PROMPT, Op.PROMPT_CONTENT) and not profile.has_steps:
            yield Problem(place, f"is a step that {_ONLY_ACP}", "Remove it.")

    def _elicitation(self, given: Json, place: KeyPath) -> Iterator[Problem]:
        fields = {"action": given} if isinstance(given, str) else given
        self.elicited.append(Elicited(**fields, place=f"{self._document.label}:{self._line(place)}"))
        if not self._profile.has_steps:
            yield Problem(place, f"is an answer to a question, which {_ONLY_ACP}", "Remove it.")

    def _close_turn(self) -> Iterator[Problem]:
        opened, self._open = self._open, None
        if opened is None:
            return
        replies = [beat.entry for beat in self.beats[opened:] if isinstance(beat, Reply) and not beat.role]
        if not replies:
            hint = "Add one, as in `- Hi`. If the agent needs none, write `- step: {op: prompt, text: ...}`."
            yield Problem(self._asked, "is a prompt with no reply", hint)
        elif dig(replies[-1].chunks, -1, "reason", "kind") == "error" or replies[-1].unfinished:
            self._turns_ended, self._at_rest = self._turns_ended + 1, True
            self._change(opened, may_fail=True)

    def _change(self, position: int, **fields: Json) -> None:
        step = self.beats[position]
        assert isinstance(step, Step)
        self.beats[position] = structs.replace(step, **fields)

    def _child(self, entry: JsonObject, place: KeyPath) -> Iterator[Problem]:
        role = entry.get("role", max(self.tasks, default=0) + 1)
        self.tasks.setdefault(role, None)
        self._children.setdefault(role, place)
        if all(dig(one, "prompt") is not None for one in entry["child"]):
            yield Problem((*place, "child"), "has no reply", "Add one, as in `- Done.`.")
        for index, one in enumerate(entry["child"]):
            at = (*place, "child", index)
            if dig(one, "prompt") is None:
                yield from self._reply(one if isinstance(one, dict) else {"text": one}, at, role)
            elif self._served[role] or self.tasks[role] is not None:
                yield Problem(at, "is not the first thing that this child is told", "Remove it.")
            else:
                self.tasks[role] = one["prompt"]

    def _tell_children_apart(self) -> Iterator[Problem]:
        for role, place in self._children.items():
            if role > len(self.tasks):
                yield Problem((*place, "role"), "leaves a gap", "Children count from 1.")
            elif self.tasks[role] is None and len(self.tasks) > 1:
                hint = "Begin it with `- prompt:` and its task, or give it the `role` of an earlier child."
                yield Problem(place, "is one of several children, and nothing says which", hint)

    def _reply(self, entry: JsonObject, place: KeyPath, role: int) -> Iterator[Problem]:
        for index, call in enumerate(script_file.calls_of(entry)):
            yield from self._note_tool(call, (*place, "calls", index) if "calls" in entry else place)
        reply = ScriptEntry(
            "hang" if "hang" in entry else "chunks",
            script_file.stream(self._speller.reply(entry), self._numbers),
            after=Milestone(turns=self._turns_ended if role and self._at_rest else 0),
            line=self._line(place),
            prompts=self._prompts,
            follows=tuple((other, n) for other, n in self._served.items() if other != role and n),
        )
        try:
            placeholders.find(reply)
        except ScriptError as error:
            yield Problem(place, f": {error.message}", error.hint)
        if self._cancelled:
            hint = "Remove it. If the agent gives up on the hang by itself, add `cancel: false` there."
            yield Problem(place, "follows a hang, at which the turn is cancelled", hint)
        yield from self._note_calls(entry, reply, place)
        if "hang" in entry and entry.get("cancel", True):
            reply = replace(reply, cancels=True)
            yield from self._cancel(place)
        self.beats.append(Reply(role, reply))
        if reply.cancels and self._open is None:
            self.beats.append(Step(Op.CANCEL, at_hang=True, line=reply.line))
        self._served[role] += 1
        if not role:
            self._at_rest = reply.ends_turn
            self._turns_ended += self._at_rest

    def _note_tool(self, call: JsonObject, place: KeyPath) -> Iterator[Problem]:
        if self._composition is None:
            return
        tool, known = servers.named_tool(call.get("tool", "")), self._composition.mcp_servers
        if (act := verbs.written(call)) and act.verb not in self._composition.tools:
            problem, hint = verbs.lacking(act.verb, self._composition.name)
            yield Problem(place, f": {problem}", hint, act.verb)
        elif tool and (objection := servers.objection(tool, known)):
            yield Problem(place, f": {objection[0]}", objection[1], "tool")
        elif "returns" in call and tool and known[tool.server].tools is not None:
            self.returns += ((tool, answer) for answer in as_list(call["returns"]))
        elif "returns" in call:
            hint = "Remove it: a real tool gives its own result. Check that with `result` in expect.yml."
            yield Problem(place, "has `returns`, but its tool is no mcp:STUB/TOOL", hint, "returns")

    def _cancel(self, place: KeyPath) -> Iterator[Problem]:
        self._cancelled = True
        last = next(beat for beat in reversed(self.beats) if isinstance(beat, Step))
        if not self._profile.has_steps:
            hint = "If the agent gives up by itself, add `cancel: false` and the reply that it gets next."
            yield Problem(place, f"ends in a cancel, which {_ONLY_ACP}", hint, "hang")
        elif self._open is not None:
            self._change(self._open, op=Op.PROMPT_AND_CANCEL, at_hang=True)
        elif last.op in steps.PROMPTS:
            hint = "Write that step as `- prompt:`, or add `cancel: false` if it cancels by itself."
            yield Problem(place, f"cannot be cancelled while the step {last.op} waits", hint, "hang")

    def _note_calls(self, entry: JsonObject, reply: ScriptEntry, place: KeyPath) -> Iterator[Problem]:
        written = script_file.calls_of(entry)
        if "chunks" in entry and "answer" in entry and len(reply.calls) != 1:
            yield Problem(place, "has `answer`, so its `chunks` must hold one call", "Use `calls`.", "answer")
        for index, block in enumerate(reply.calls):
            at = (*place, "calls", index) if "calls" in entry else place
            answers = as_list((written[index] if written else entry).get("answer", []))
            if answers and not self._profile.has_steps:
                hint = "Only an ACP agent asks its client for permission. Remove it."
                yield Problem(at, f"has an answer, which {_ONLY_ACP}", hint, "answer")
            if any(call.id == block["id"] and (answers or call.answers) for call in self.calls):
                demand = f"repeats the id {jsonio.dumps(block['id'])}, so an answer fits two calls"
                yield Problem(at, demand, "Give each call its own `id`, or none.")
            self.calls.append(ScriptedCall(block["id"], block["name"], self._line(at), tuple(answers)))
