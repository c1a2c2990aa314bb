"""`script`: an authored scenario's steps, replies and override, as one `script.yml`.

Each reply gets the plainest spelling that says what it did. The evidence still holds, unless the server adds
to a script's replies what the fixture's lacked.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec

from snapshot.base import jsonio, yamledit, yamlio
from snapshot.base.errors import FormatError, UsageError
from snapshot.base.jsonio import Json, JsonObject, as_list, dig, map_strings, objects
from snapshot.base.shapes import listed
from snapshot.commands.scaffold import new_files, spelling
from snapshot.commands.scaffold.new_files import command, schema_comment
from snapshot.evidence import guards, leaks, store
from snapshot.formats import dialogue, messages, names, script, sidecars
from snapshot.formats.log import Log
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.normalise import tokenised
from snapshot.formats.script import Script, ScriptEntry
from snapshot.formats.tokens import escape
from snapshot.model import lifelike
from snapshot.model.lifelike import Position
from snapshot.model.wires import WIRES
from snapshot.planning import selection
from snapshot.suite import details, discover, fixtures, inputs, script_file, steps, story
from snapshot.suite.details import Details
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Mode, Scenario, Suite
from snapshot.suite.steps import Op
from snapshot.suite.story import Story
from snapshot.suite.workspace import SEED


def convert(root: Path, only: Sequence[str], plain: bool, note: Callable[[str], None]) -> list[str]:
    """Returns what to tell the user. On any error the suite is as it was."""
    if not only:
        raise UsageError("script needs --only KEY", "To convert every authored scenario, pass --only '*'.")
    with store.writing(root.absolute(), note):
        suite = discover.load_suite(root)
        changes: dict[str, bytes | None] = {}
        refusals: list[UsageError] = []
        needs_refresh = False
        for scenario in selection.named(suite, only):
            try:
                converted = _converted(suite, scenario, plain)
                changes |= converted.changes
                needs_refresh |= converted.needs_refresh
            except (UsageError, FormatError) as error:
                refusals.append(UsageError(f"{scenario.key} was not converted: {error.message}", error.hint))
        if not changes:
            raise UsageError("\n".join(one.message for one in refusals), refusals[-1].hint)
        store.commit(suite.root, changes)
    said = [f"{'removed' if data is None else 'wrote'} {root / path}" for path, data in changes.items()]
    said += [f"note: {one.message}. {one.hint}".strip() for one in refusals]
    if is_cut_down := any(path.endswith(f"/{names.RESPONSES}") for path in changes):
        said.append(
            f"note: a script has only chunks, so what only {names.RESPONSES} held is no longer served."
        )
    return [
        *said,
        "next: "
        + command(
            root,
            "refresh" if needs_refresh or is_cut_down else "replay",
            *(word for glob in only for word in ("--only", glob)),
        ),
    ]


def plain_entries(scenario: Scenario, tree: Tree) -> list[Json]:
    """Of any scenario without a script, a recording too. Raises UsageError or FormatError."""
    logs = tokenised(fixtures.read_fixtures(tree, scenario), scenario.composition.rules)
    return _OlderForm(scenario, tree, logs, fixtures.read_script(tree, scenario, logs), plain=True).entries()


class _Converted(NamedTuple):
    changes: dict[str, bytes | None]
    needs_refresh: bool


def _converted(suite: Suite, scenario: Scenario, plain: bool) -> _Converted:
    tree, key = Tree(suite.root), scenario.key
    _require_authored(scenario, tree)
    if faults := guards.check_inputs(suite, scenario, tree, Mode.REFRESH):
        raise UsageError(listed(faults))
    if fixtures.has_calls_on_no_wire(tree, scenario):
        hint = "Answer them with rules under `sideCalls` in suite.yml, and run `snapshot refresh` first."
        raise UsageError("it has recorded calls on no wire, which a script cannot answer", hint)
    logs = tokenised(fixtures.read_fixtures(tree, scenario), scenario.composition.rules)
    entries = _OlderForm(scenario, tree, logs, fixtures.read_script(tree, scenario, logs), plain).entries()
    text = schema_comment(suite.root, key, "script") + new_files.entries(entries)
    leaks.refuse([(names.SCRIPT, text)], scenario.composition)
    told = story.parse(yamlio.parse(text, f"{key}/{names.SCRIPT}"), scenario.profile, scenario.composition)
    changes: dict[str, bytes | None] = {f"{key}/{names.SCRIPT}": text.encode()}
    replaced = steps.INPUT_FILE, names.OVERRIDE, names.RESPONSES
    changes |= {path: None for name in replaced if tree.exists(path := f"{key}/{name}")}
    manifest = old = tree.text(f"{key}/{MANIFEST_FILE}")
    for place in (("replay",), ("input", "task") if scenario.manifest.attachments else ("input",)):
        manifest = yamledit.remove(manifest, place)
    changes |= {f"{key}/{MANIFEST_FILE}": manifest.encode()} if manifest != old else {}
    is_stale = plain or scenario.composition.keeps_own_log or _gains_something(told.script, logs)
    if known := details.read(tree, key):
        changes[f"{key}/{names.DETAILS}"] = _carried_over(
            known, scenario, tree, told, text, is_stale
        ).encode()
    return _Converted(changes, is_stale)


def _gains_something(told: Script, logs: list[Log]) -> bool:
    """Whether the server would add to a reply, for any of the requests that a wire log shows."""
    configs = [dig(one, "header", "config") for log in logs for one in sidecars.requests(log)]
    entries = [entry for role in told.roles for entry in role.entries if lifelike.is_for(entry)]
    asked = [
        (wire, ModelRequest(str(config.get("model")), bool(config.get("stream")), None, [], [], config))
        for config in objects(configs)
        for wire in WIRES
        if wire.name == config.get("provider")
    ]
    return any(lifelike.dressed(entry, *one, Position(1)) != entry for one in asked for entry in entries)


def _carried_over(
    known: Details, scenario: Scenario, tree: Tree, told: Story, text: str, is_stale: bool
) -> Details:
    """Evidence that was current stays so, unless the replies are now served in another way."""
    digests, before = known.inputs, inputs.written(tree, scenario)
    if not is_stale and before.items() <= digests.items():
        script = inputs.of_script(text)
        digests = {names.SCRIPT: script} | {k: v for k, v in digests.items() if k in (SEED, inputs.AGENT)}
    return msgspec.structs.replace(known, script_calls=told.digest_of_calls, inputs=digests, responses=0)


def _require_authored(scenario: Scenario, tree: Tree) -> None:
    if tree.exists(f"{scenario.source}/{names.SCRIPT}"):
        raise UsageError(f"it has a {names.SCRIPT} already", "Edit that.")
    if scenario.manifest.compositions:
        raise UsageError("each of its agents has replies of its own", "Convert it with one `composition`.")
    if scenario.manifest.recording == "live":
        raise UsageError(
            "it is a live recording", "To edit its replies, mark it `recording: authored` first."
        )
    if scenario.borrows or scenario.retained:
        raise UsageError("it is there to play a borrowed or retained fixture", "Leave it as it is.")


@dataclass
class _OlderForm:
    """A scenario in the older form."""

    scenario: Scenario
    tree: Tree
    logs: list[Log]
    script: Script
    plain: bool
    calls: list[tuple[str, JsonObject]] = field(default_factory=list)  # each id, and where its answer goes
    numbered: int = 0  # the calls that have taken a number

    def entries(self) -> list[Json]:
        taken = self._steps()
        prompts = [n for n, step in enumerate(taken) if step["op"] in steps.PROMPTS]
        under: dict[int, list[tuple[int, ScriptEntry]]] = {n: [] for n in prompts}
        for sent, role, entry in self._in_order():
            if not prompts:
                raise UsageError("it has replies but no prompt", "Add a prompt, or remove them.")
            under[prompts[min(max(sent, 1), len(prompts)) - 1]].append((role, entry))
        found: list[JsonObject] = []
        for n, step in enumerate(taken):
            found += self._turn(step, under.get(n, []))
        titles = (
            self.script.titles if any(rule.replay for rule in self.scenario.composition.side_calls) else []
        )
        found += [{"title": dialogue.text_of([one.chunks[-2]["block"]])} for one in titles]
        self._add_answers()
        if self.scenario.profile.has_steps:  # they are taken in order, wherever they stand
            given = fixtures.read_json(self.tree, f"{self.scenario.key}/{steps.INPUT_FILE}")
            found += [{"elicitation": one} for one in given.get("elicitationAnswers", ())]
        return [_tidy(entry) for entry in _with_children_joined(found, self.script)]

    def _steps(self) -> list[JsonObject]:
        """Without the opening that a script implies. It fills tokens in prompts, so they are escaped."""
        if not self.scenario.profile.has_steps:
            return self._prompts()
        taken = objects(fixtures.read_json(self.tree, f"{self.scenario.key}/{steps.INPUT_FILE}")["steps"])
        taken = [
            {
                k: map_strings(v, escape) if k in ("text", "content") and step["op"] in steps.PROMPTS else v
                for k, v in step.items()
            }
            for step in taken
        ]
        ops = [step["op"] for step in taken]
        if ops[0] != Op.INITIALIZE:
            raise UsageError("its steps do not begin with initialize", "A script always does.")
        implied = (
            taken[1:2] == [{"op": Op.NEW_SESSION}]
            and ops[2:3]
            and ops[2] not in (*steps.NEED_NO_SESSION, Op.NEW_SESSION)
        )
        if len(ops) == 1 or ops.count(Op.INITIALIZE) > 1:
            return taken
        return taken[2:] if implied else taken[1:]

    def _prompts(self) -> list[JsonObject]:
        events = self.logs[0].events if self.logs else []
        config = sidecars.first_config(self.logs[0]) if self.logs else None
        route = {k: dig(config, k) or v for k, v in self.scenario.composition.route.items()}
        if self.scenario.profile.takes_blocks and route != dict(self.scenario.composition.route):
            hint = (
                f"Give it a composition with `route: {jsonio.dumps(route)}`, since a script names no model."
            )
            raise UsageError("its fixture chooses another model than its composition", hint)
        contents = [objects(one.get("content")) for one in messages.queued(events) or messages.typed(events)]
        contents = contents or [[{"type": "text", "text": self.scenario.manifest.task}]]
        return [
            {"op": Op.PROMPT.value, "text": blocks[0]["text"]}
            if len(blocks) == len(messages.texts(blocks)) == 1
            else {"op": Op.PROMPT_CONTENT.value, "content": blocks}
            for blocks in contents[: 1 if self.scenario.profile.takes_task else None]
        ]

    def _in_order(self) -> Iterator[tuple[int, int, ScriptEntry]]:
        """Each reply, with the number of prompts before it and its role."""
        parent = self.script.roles[0].entries
        sent = _prompts_before(self.logs[0]) if self.logs else []
        if len(sent) != len(parent) or not any(sent):  # the fixture does not say, so each text ends a turn
            sent = list(accumulate((one.ends_turn for one in parent), initial=1))
        waiting = [
            (self._replies_before(role, entry), role, entry)
            for role, one in enumerate(self.script.roles[1:], 1)
            for entry in one.entries
        ]
        for n, entry in enumerate(parent, 1):
            yield sent[n - 1], 0, entry
            yield from (
                (sent[n - 1], role, one) for at, role, one in waiting if min(max(at, 1), len(parent)) == n
            )

    def _replies_before(self, role: int, entry: ScriptEntry) -> int:
        """A child is put where its parent next heard from it, or else where the parent first names it."""
        parent, child = self.logs[0], self.logs[role]
        replies = {id(event) for event, _ in script.replies(parent)}
        task = messages.first_prompt(child)
        asked = jsonio.dumps(task)[1:-1] if task else ""  # as a call's arguments spell it
        seen = 0
        for before, event in script.walk(parent.events, [log.id for log in self.logs[1:]]):
            is_reply = id(event) in replies
            if any(entry.after):
                if before.covers(entry.after) and script.senders(event, [child.id]):
                    return seen
            elif any(child.id in text for text in jsonio.strings(event)):
                return seen
            elif is_reply and asked and asked in "".join(jsonio.strings(event)):
                return seen + 1
            seen += is_reply
        return seen

    def _spelled(self, entry: ScriptEntry) -> JsonObject:
        by_bytes = self.plain or self.scenario.composition.keeps_own_log
        written = spelling.of(spelling.plain(entry) if self.plain else entry, self.numbered + 1, by_bytes)
        calls = script_file.calls_of(written)
        self.numbered += len(calls)
        self.calls += [(block["id"], calls[n] if calls else written) for n, block in enumerate(entry.calls)]
        return written

    def _turn(self, step: JsonObject, replies: list[tuple[int, ScriptEntry]]) -> Iterator[JsonObject]:
        spelled = [self._spelled(entry) for _, entry in replies]
        last = replies[-1][1] if replies else None
        if last and last.kind == "hang" and _cancels_at(step, last):
            step = {"op": Op.PROMPT.value, "text": step["text"]}
            del spelled[-1]["cancel"]
            last = replace(last, ready_file="")
        if ready := next(
            filter(None, [*(e.ready_file for _, e in replies[:-1]), last and last.ready_file]), ""
        ):
            raise UsageError(f"a hang makes the file {ready}, which a script cannot", "Leave it as it is.")
        is_plain = step["op"] in (Op.PROMPT, Op.PROMPT_CONTENT) and any(not role for role, _ in replies)
        yield (
            {"prompt": step.get("text", step.get("content"))}
            if is_plain and step.get("text", "x").strip()
            else {"step": step}
        )
        for (role, _), entry in zip(replies, spelled, strict=True):
            yield {"child": [entry], "role": role} if role else entry

    def _add_answers(self) -> None:
        """The stored frames say which call each answer went to."""
        if not self.scenario.profile.has_steps:
            return
        answers = list(steps.read_input(self.tree, self.scenario.key).permission_answers)
        calls, asked = self.calls, self._asked()
        if asked is None and len(answers) not in (0, len(calls)):
            raise UsageError("nothing says which calls its answers are for", "Run `snapshot refresh` first.")
        about = [[c for known, c in calls if dialogue.is_about(one, known)] for one in asked or ()]
        if asked is None or (not all(about) and len(asked) == len(calls)):
            about = [[call] for _, call in calls][: len(answers) if asked is None else None]
        if any(len(one) != 1 for one in about) or len(answers) > len(about):
            raise UsageError(
                "its permission answers cannot be tied to its calls", "Write the script by hand."
            )
        if self.scenario.manifest.answers is None:  # or that goes on answering the rest
            answers += [script_file.NO_ANSWER] * len(about)
        for [call], kind in zip(about, answers, strict=False):
            call["answer"] = [*as_list(call["answer"]), kind] if "answer" in call else kind

    def _asked(self) -> list[str] | None:
        with suppress(FormatError):
            frames = [
                frame for _, frame in fixtures.read_lines(self.tree, f"{self.scenario.key}/{names.STDOUT}")
            ]
            requests = [frame for frame in frames if dig(frame, "method") == "session/request_permission"]
            return [str(dig(frame, "params", "toolCall", "toolCallId")) for frame in requests]
        return None


def _prompts_before(log: Log) -> list[int]:
    replies = {id(event) for event, _ in script.replies(log)}
    found, queued, shown = [], 0, 0
    for event in log.events:
        queued += len(messages.queued([event]))
        shown += len(messages.typed([event]))
        found += [queued or shown] * (id(event) in replies)
    return found


def _cancels_at(step: JsonObject, hang: ScriptEntry) -> bool:
    waits_for = dig(step, "waitForFile", "path") or ""
    return bool(step["op"] == Op.PROMPT_AND_CANCEL and waits_for == hang.ready_file)


def _with_children_joined(entries: list[JsonObject], old: Script) -> list[JsonObject]:
    found: list[JsonObject] = []
    roles: list[int] = []
    for entry in entries:
        role = entry.get("role")
        if role and found and found[-1].get("role") == role:
            found[-1]["child"] += entry["child"]
            continue
        if role and role not in roles and (task := old.roles[role].prompt):
            entry["child"].insert(0, {"prompt": task})
        roles += [role] if role else []
        found.append(entry)
    if roles == list(range(1, len(roles) + 1)):
        return [{key: value for key, value in entry.items() if key != "role"} for entry in found]
    return found


def _tidy(entry: JsonObject) -> Json:
    if "child" in entry:
        return {**dict(sorted(entry.items(), reverse=True)), "child": list(map(_tidy, entry["child"]))}
    if list(entry.get("step", ())) == ["op"]:
        return {"step": entry["step"]["op"]}
    return entry["text"] if list(entry) == ["text"] and isinstance(entry["text"], str) else entry
