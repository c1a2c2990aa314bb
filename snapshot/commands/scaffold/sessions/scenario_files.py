"""From a session's turns to `script.yml`, and to the results that its first run is held to."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

from snapshot.base import jsonio, secrets, yamlio
from snapshot.base.errors import UsageError
from snapshot.base.jsonio import Json, JsonObject, map_strings, string
from snapshot.base.text import counted, printable
from snapshot.commands.scaffold import new_files
from snapshot.commands.scaffold.sessions import claude, codex, dsh, gemini, rows
from snapshot.commands.scaffold.sessions.items import Call, Items, Outcome, Rows, text_block
from snapshot.commands.scaffold.sessions.turns import Reply, Session, Turn
from snapshot.evidence import leaks
from snapshot.formats import names
from snapshot.formats.places import Places
from snapshot.suite import script_file, session_results, story, verbs
from snapshot.suite.composition import CWD, Composition, Dialect
from snapshot.suite.profiles import Profile
from snapshot.suite.session_results import one_line
from snapshot.suite.verbs import Verb

_Reader: TypeAlias = Callable[[Rows], Items]
_READERS: dict[Dialect, _Reader] = {
    Dialect.CLAUDE: claude.read,
    Dialect.CODEX: codex.read,
    Dialect.GEMINI: gemini.read,
    Dialect.DSH: dsh.read,
}
_USUAL_HOME = re.compile(r"(?:/home/[^/]+|/Users/[^/]+|/root|[A-Za-z]:\\Users\\[^\\]+)(?=[/\\]|\Z)")


class Written(NamedTuple):
    script: str
    results: str  # empty if no call has one
    told: list[str]


def dialect_of(path: Path) -> Dialect:
    """By its first row. Claude Code's may be of any kind."""
    first = next((row for _, row in rows.read(path)), {})
    if "projectHash" in first:
        return Dialect.GEMINI
    if not isinstance(first.get("type"), str):
        raise UsageError(f"{path} is no session file", rows.KINDS)
    return {"session": Dialect.DSH, "session_meta": Dialect.CODEX}.get(first["type"], Dialect.CLAUDE)


def convert(path: Path, chosen: range, composition: Composition, profile: Profile) -> Written:
    """`composition` has the dialect of the file."""
    dialect = composition.dialect
    assert dialect is not None

    @cache
    def tokeniser(cwd: str) -> Callable[[str], str]:
        return _tokeniser(cwd, path, dialect)

    def shorten(text: str, cwd: str) -> str:
        return session_results.comparable(tokeniser(cwd)(text), composition)

    session = Session(chosen, shorten)
    session.read(str(path), _READERS[dialect](rows.read(path)))
    if not session.cwd.strip("/\\"):
        # Its calls would name the user's real files.
        raise UsageError(f"{path} does not say which folder the agent worked in", rows.KINDS)
    writer = _Writer(composition, tokeniser(session.cwd))
    entries: list[Json] = [{"step": {"op": "setMode", "modeId": session.mode}}] * bool(session.mode)
    for number, turn in enumerate(session.turns, chosen.start):
        writer.listed.append(
            f"turn {number}: {one_line(tokeniser(session.cwd)(string(turn.blocks, 0, 'text')), 80)}"
        )
        entries += writer.entries(turn)
    script = new_files.entries(entries)
    told = story.parse(yamlio.parse(script, f"the {names.SCRIPT} of {path}"), profile, composition)
    pairs = zip(session_results.labelled(told), writer.results, strict=True)
    results: list[Json] = [{"call": name} | ({} if r is None else {"result": r}) for (name, _), r in pairs]
    heading = f"A refresh will really run {counted(len(results), 'call')}{':' if results else '.'}"
    lines = [
        heading,
        *writer.listed * bool(results),
        *(f"note: {one}" for one in session.notes + writer.notes),
    ]
    kept = session_results.TITLE + new_files.entries(results) if any(writer.results) else ""
    return Written(script, kept, [printable(secrets.redact(line)) for line in lines])


def _tokeniser(cwd: str, path: Path, dialect: Dialect) -> Callable[[str], str]:
    """No row names the home. It holds the agent's own folder, and usually the working folder."""
    homes = [str(one.parent) for one in path.absolute().parents if one.name == f".{dialect}"]
    homes += [usual[0]] if (usual := _USUAL_HOME.match(cwd)) else []
    paths = {"cwd": (cwd,), "home": tuple(homes)}
    places = Places({name: own for name, own in paths.items() if own and own[0].strip("/\\")})
    return partial(session_results.tokenised, places)


class _Writer:
    def __init__(self, composition: Composition, tokenise: Callable[[str], str]) -> None:
        self._composition, self._tokenise = composition, tokenise
        self.results: list[str | None] = []  # for each call of the script
        self.listed: list[str] = []
        self.notes: list[str] = []

    def _prompt(self, turn: Turn) -> Json:
        blocks = [
            text_block(self._tokenise(one["text"])) if one["type"] == "text" else one for one in turn.blocks
        ]
        texts = [one["text"] for one in blocks if one["type"] == "text"]
        leaks.refuse([(str(turn.place), texts)], self._composition)
        return texts[0] if len(texts) == len(blocks) == 1 and texts[0].strip() else blocks

    def entries(self, turn: Turn) -> Iterator[Json]:
        yield {"prompt": self._prompt(turn)}
        for reply in turn.replies:
            entry = self._reply(reply, is_last := reply is turn.replies[-1])
            leaks.refuse([(str(reply.place), entry)], self._composition)
            is_cut = is_last and bool(reply.calls or reply.pieces[-1].is_cut)
            has_calls = bool(script_file.calls_of(entry))
            entry |= {"hang": True} if is_cut and not has_calls else {}
            yield entry if entry.keys() - {"text"} else entry.get("text", "")
            children = (reply.children[call.id] for call in reply.calls if call.id in reply.children)
            yield from ({"child": list(self.entries(child))} for child in children)
            yield from [{"hang": True}] * (is_cut and has_calls)
            self.notes += [f"a turn ends early, so the script cancels it ({reply.place})"] * is_cut

    def _reply(self, reply: Reply, is_last: bool) -> JsonObject:
        words = {
            "reasoning": "\n".join(filter(None, (piece.reasoning for piece in reply.pieces))),
            "text": "\n".join(filter(None, (piece.text for piece in reply.pieces))),
        }
        entry: JsonObject = {name: self._tokenise(text) for name, text in words.items() if text}
        calls = list(chain(*(self._call(call, reply, is_last) for call in reply.calls)))
        return entry | (calls[0] if len(calls) == 1 else {"calls": calls} if calls else {})

    def _call(self, call: Call, reply: Reply, is_last: bool) -> Iterator[JsonObject]:
        result = reply.results.get(call.id)
        has_ended = result or call.id in reply.children or not is_last
        outcome = result.outcome if result else Outcome.RAN if has_ended else Outcome.STOPPED
        written, shown = self._spelled(call)
        if outcome is Outcome.STOPPED and is_last:
            self.notes.append(f"left out {shown}, which the user stopped ({reply.place})")
            return
        is_rejected = outcome is Outcome.REJECTED
        self.results.append(result.text if result and outcome is Outcome.RAN else None)
        self.listed.append(f"  {shown}" + " (the user rejects it, if the agent asks)" * is_rejected)
        yield written | ({"answer": "reject_once"} if is_rejected else {})

    def _spelled(self, call: Call) -> tuple[JsonObject, str]:
        """With a verb if that makes the very same call, and as one line for the user."""
        given = map_strings(_arguments(call), lambda text, _: self._tokenise(text))
        form = {"input" if call.is_free_form else "arguments": given}
        text = given if isinstance(given, str) else jsonio.dumps(given)
        own = {"tool": call.tool, **({"namespace": call.namespace} if call.namespace else {}), **form}
        if (act := verbs.act_of(self._composition.tools, call.tool, text)) is None:
            return own, f"{call.tool} {one_line(text)}"
        path, template = act.path.removeprefix(CWD), self._composition.tools[act.verb]
        short = {
            Verb.READ: path,
            Verb.WRITE: {"path": path, "content": act.new},
            Verb.EDIT: {"path": path, "old": act.old, "new": act.new},
            Verb.SHELL: act.command,
        }
        verb = {act.verb.value: short[act.verb]}
        is_same = template.call(act._replace(path=path)) == own and not act.is_patch
        is_valid = is_same and not any(script_file.SCRIPT.check([verb], ()))
        return verb if is_valid else own, f"{act.verb} {one_line(act.command or path)}"


def _arguments(call: Call) -> Json:
    """A mapping, unless the model wrote something else."""
    given = {} if call.given is None else call.given
    text = given if isinstance(given, str) else jsonio.dumps(given)
    return text if call.is_free_form or (value := jsonio.object_in(text)) is None else value
