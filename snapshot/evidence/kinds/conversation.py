"""The conversation file: what the fixtures and the details say happened, for a reviewer to read.

It is compared with what they give, so its layout is part of the stored format. Every line of the agent's or
the model's is indented, so that none can pass for a heading.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from snapshot.base import jsonio
from snapshot.base.failure import FailureKind, Topic
from snapshot.base.jsonio import Json
from snapshot.base.text import counted, printable
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning
from snapshot.evidence.changes.grouping import FileMismatch
from snapshot.evidence.kinds.kind import LAST_RESORT, Check, Files, Kind, Part, Writing
from snapshot.evidence.kinds.logs import Logs
from snapshot.formats import dialogue, diff, hooks, names
from snapshot.formats.dialogue import Breakdown, Dialogue, End, Prompt, ToolCall, Words
from snapshot.formats.hooks import HookRun
from snapshot.formats.log import Log
from snapshot.formats.values import forward_slashes
from snapshot.suite import details
from snapshot.suite.details import Details
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import REFRESH, Family, Folder, whole
from snapshot.suite.scenario import Scenario

_TITLE = "# What happens in this scenario. `snapshot refresh` writes this file from the evidence."
_RESULT_LINES, _RESULT_WIDTH = 12, 200
_WORD = re.compile(r"[\w.:/-]+")


def render(logs: list[Log], known: Details) -> str:
    sections = [[_TITLE]]
    told = Dialogue(logs, permissions=known.permissions)
    for role in range(len(told.roles)):
        sections += [[f"== child {role}"]] * bool(role)
        sections += [list(lines_of(part)) for part in with_hooks(told, role, known.hooks)]
        sections += [[f"permission: {word(o.answer)}"] for o in told.other_permissions if o.role == role]
    if known.changed_files:
        sections.append(["files", *(f"  {how} {word(path)}" for path, how in known.changed_files.items())])
    if known.git:
        sections.append(["git", *(line for pair in known.git.items() for line in field(*pair))])
    return as_file(sections)


def as_file(sections: Iterable[list[str]]) -> str:
    texts = ("\n".join(printable(line).rstrip() for line in lines) for lines in sections if lines)
    return "\n\n".join(texts) + "\n"


def with_hooks(told: Dialogue, role: int, runs: list[HookRun]) -> Iterator[dialogue.Part | list[HookRun]]:
    """A call's hooks follow it. Of the others, some follow their prompt, and the rest end its turn."""
    places: dict[object, list[HookRun]] = {}
    for run in runs:
        known = [id(call) for at in run.calls[-1:] for call in told.calls[at : at + 1]]
        places.setdefault(known[0] if known else (run.turn, run.event in hooks.OPENING), []).append(run)
    places = {place: found for place, found in places.items() if not role or isinstance(place, int)}
    turn = 0
    for part in told.roles[role]:
        if isinstance(part, Prompt | End):
            yield places.pop((turn, False), [])
        turn += isinstance(part, Prompt)
        yield part
        yield places.pop((turn, True) if isinstance(part, Prompt) else id(part), [])
    yield [run for place, found in places.items() if isinstance(place, tuple) for run in found]


def _hook_lines(runs: list[HookRun]) -> Iterator[str]:
    for run, alike in groupby(runs):
        times = len(list(alike))
        yield f"hook: {word(run.event)} ({run.verdict})" + f" x{times}" * (times > 1)
        yield from (line for pair in run.said.items() for line in field(*pair))


def lines_of(part: dialogue.Part | list[HookRun]) -> Iterator[str]:
    if isinstance(part, list):
        yield from _hook_lines(part)
    elif isinstance(part, Prompt):
        yield from ("user", *indented(forward_slashes(part.text)))
    elif isinstance(part, Words):
        yield from ("thought" if part.is_thought else "assistant", *indented(forward_slashes(part.text)))
    elif isinstance(part, ToolCall):
        remarks = [f"permission: {word(answer)}" for answer in part.answers]
        remarks += ["no result"] if part.result is None else ["failed"] * bool(part.failed)
        yield f"tool: {word(part.name)}" + (f" ({', '.join(remarks)})" if remarks else "")
        yield from arguments(part.arguments)
        yield from () if part.result is None else _result(forward_slashes(part.result))
    elif isinstance(part, Breakdown) and part.failure is not None:
        yield f"model error: {word(str(part.failure.get('code', part.failure.get('status'))))}"
        yield from indented(str(part.failure["message"])) if "message" in part.failure else ()
    else:
        yield "model hangs" if isinstance(part, Breakdown) else f"turn end: {word(part.kind)}"


def word(text: str) -> str:
    return text if _WORD.fullmatch(text) else jsonio.dumps(text)


def indented(text: str, indent: str = "  ") -> list[str]:
    return [indent + line for line in text.removesuffix("\n").split("\n")]


def arguments(written: str, change: Callable[[Json], Json] = lambda value: value) -> list[str]:
    """Never cut short: they are what a replay runs on the reviewer's machine."""
    value = jsonio.object_in(written)
    pairs = [("input", written)] if value is None else value.items()
    return [line for key, member in pairs for line in field(key, change(member))]


def field(key: str, value: Json) -> list[str]:
    value = jsonio.map_strings(value, forward_slashes, key)
    if isinstance(value, str) and "\n" in value:
        return [f"  {word(key)}:", *indented(value, "    ")]
    is_plain = isinstance(value, str) and value == value.strip() != ""
    return [f"  {word(key)}: {value if is_plain else jsonio.dumps(value)}"]


def _result(text: str) -> list[str]:
    lines = indented(text, "  | ")
    shown = [line[:_RESULT_WIDTH] for line in lines[:_RESULT_LINES]]
    if shown == lines:
        return lines
    # With the hash, a change in what is left out still shows in a diff.
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return [*shown, f"  (cut from {counted(len(lines), 'line')}, sha256 {digest})"]


def _differences(stored: str, logs: list[Log], known: Details) -> list[diff.Mismatch]:
    return diff.text(stored.rstrip("\n") + "\n", render(logs, known), "conversation")


def _present(folder: Folder) -> list[str]:
    return [names.CONVERSATION] * (not details.is_bare(folder.tree, folder.scenario))


def _is_text(folder: Folder) -> None:
    folder.text(folder.path(names.CONVERSATION))


def _in_step(folder: Folder) -> None:
    path = folder.path(names.CONVERSATION)
    stored, logs = folder.text(path), whole(folder.writer_logs or folder.logs)
    known = folder.attempt(folder.path(names.DETAILS), partial(details.read, folder.tree, folder.key))
    if stored is not None and logs and known and (places := _differences(stored, logs, known)):
        line = places[0].position + 1
        folder.report(f"{path}:{line} does not say what the fixture does", REFRESH, path, line)


class ConversationFile(Kind[str]):
    families = (Family(re.escape(names.CONVERSATION), _present, "", "", "{key}/{file} is missing"),)
    guards = (_is_text,)
    audits = (_in_step,)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> str | None:
        path = f"{scenario.key}/{names.CONVERSATION}"
        return tree.text(path) if tree.exists(path) else None

    def compare(self, scenario: Scenario, expected: str, actual: Actual) -> list[FileMismatch]:
        places = _differences(expected, actual.logs, actual.details)
        means, message = meaning.Meaning(Topic.OTHER, "The conversation"), f"{names.CONVERSATION} mismatch"
        check = Check(FailureKind.CONVERSATION, message, lambda _: means, LAST_RESORT)
        lines = [place.position + 1 for place in places[:1]]
        return check.of(places, f"{scenario.key}/{names.CONVERSATION}", actual, lines)

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        return {f"{scenario.key}/{names.CONVERSATION}": render(actual.logs, actual.details).encode()}

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        return {}  # `retold` gives it, once the files that it tells of are staged


def retold(scenario: Scenario, actual: Actual, tree: Tree, part: Part) -> dict[str, bytes]:
    """The file for evidence that is partly this run's and partly older."""
    path, known = f"{scenario.key}/{names.CONVERSATION}", details.read(tree, scenario.key)
    if known is None or not tree.exists(path) or path in part.kept:
        return {}
    if part.is_complete:
        return {path: render(actual.logs, known).encode()}
    logs = Logs().read(scenario, actual, tree)
    return {path: render(list(logs.values()), known).encode()} if logs else {}
