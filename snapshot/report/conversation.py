"""A conversation as labelled pieces of text, for the page and for `snapshot show`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from snapshot import transcript
from snapshot.base import files, yamlio
from snapshot.base.errors import FormatError, UsageError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.text import counted
from snapshot.drivers import events_recorder
from snapshot.profiles import PROFILES, named
from snapshot.report import console, served
from snapshot.report.console import Line, block, duration
from snapshot.session import log, names, script
from snapshot.session.override import Override
from snapshot.suite import steps, story
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE, parse_manifest
from snapshot.suite.steps import Op, Step
from snapshot.transcript import Call, Entry, Message, TurnEnd

_DAY_MS = 86_400_000
_WHAT = "Give a scenario folder, a session log or an events.jsonl."
_STYLES = {"user": "cyan", "assistant": "green", "tool": "yellow", "session": "bold"}


@dataclass(frozen=True)
class Item:
    role: str  # user, thought, assistant, tool, end, session or other
    title: str = ""
    text: str = ""
    result: str | None = None  # of a tool call that finished
    failed: bool = False


def of_transcript(parsed: transcript.Transcript) -> list[Item]:
    items = list(of_records(parsed.records))
    if parsed.unreadable:
        count, first = counted(len(parsed.unreadable), "unreadable line"), parsed.unreadable[0]
        items.append(Item("other", f"{count} left out, the first at line {first}"))
    return items


def of_records(records: Iterable[JsonObject]) -> Iterator[Item]:
    entries = transcript.fold(records)
    current = next((entry.session_id for entry in entries if entry.session_id), "")
    for entry in entries:
        if entry.session_id not in ("", current):
            current = entry.session_id
            yield Item("session", current)
        yield _item(entry)


def _item(entry: Entry) -> Item:
    if isinstance(entry, Message):
        return Item(entry.role, entry.source, entry.text.strip("\n"))
    if isinstance(entry, Call):
        result = _result(entry.result).rstrip("\n") if entry.finished else None
        return Item("tool", _call_title(entry), _fields(entry.arguments), result, entry.is_error)
    if isinstance(entry, TurnEnd):
        return Item("end", entry.reason, failed=entry.reason == "error")
    return Item("other", entry.kind, _fields(entry.fields), failed=entry.kind == "error")


def _call_title(call: Call) -> str:
    remarks = (
        call.decision and f"permission: {call.decision}",
        "failed" if call.is_error else "" if call.finished else "no result",
        duration(call.duration_ms) if call.duration_ms and 0 < call.duration_ms < _DAY_MS else "",
        call.pr_url,
    )
    listed = ", ".join(filter(None, remarks))
    return (call.name or "unknown") + (f" ({listed})" if listed else "")


def _result(value: Json) -> str:
    """Text as text, also where it comes in ACP's or a log's content blocks."""
    if isinstance(value, list) and value:
        texts = [dig(block, "content", "text") or dig(block, "text") for block in value]
        if all(isinstance(text, str) for text in texts):
            return "\n".join(texts)
    return _fields(value)


def _fields(value: Json) -> str:
    if not isinstance(value, dict):
        return _plain(value)
    return "\n".join(f"{k}: " + _plain(v).rstrip("\n").replace("\n", "\n  ") for k, v in value.items())


def _plain(value: Json) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"


def show(path: Path) -> None:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder", _WHAT)
    if not path.is_dir() or (path / "events.jsonl").is_file():
        shown = {"": _read(path / "events.jsonl" if path.is_dir() else path)}
    else:
        shown = {name: list(_noted(events_recorder.records(one))) for name, one in _played(path).items()}
    lines: list[Line] = []
    for name, items in shown.items():
        lines += [[(f"== {name}", "bold")], []] if len(shown) > 1 else []
        lines += _lines(items or [Item("other", "nothing was said")])
    console.say(lines[:-1])


def _noted(records: list[JsonObject]) -> Iterator[Item]:
    for item in of_records(records):
        is_remark = (item.role, item.title) == ("other", "notice") and "\n" not in item.text
        yield Item("note", item.text.removeprefix("text: ")) if is_remark else item


def _played(folder: Path) -> dict[str, list[JsonObject]]:
    """The events of each role of a scenario. It needs no suite around it."""
    path = folder / MANIFEST_FILE
    manifest = parse_manifest(yamlio.read(path, str(path)), PROFILES) if path.is_file() else None
    logs = _fixtures(folder)
    if not logs and manifest and manifest.session_source:
        logs = _fixtures((folder / manifest.session_source).parent)
    if manifest and (path := folder / names.SCRIPT).exists():
        told = story.parse(yamlio.read(path, str(path)), named(manifest.profile))
        answers = {call.id: ", ".join(call.answers) for call in told.calls}
        return {"": served.of_story(told.beats, answers, list(logs.values()))}
    roles = [script.entries(one) for one in logs.values()] or [[]]
    if manifest and manifest.override:
        path = folder / names.OVERRIDE
        roles[0] = Override(files.read_text(path), str(path)).apply(lambda: roles[0])
    if logs:
        return {name: served.of_fixture(logs[name], one) for name, one in zip(logs, roles, strict=True)}
    if manifest and roles[0]:
        given = (
            steps.read_input(Tree(folder.parent), folder.name).steps
            if named(manifest.profile).has_steps
            else ()
        )
        return {"": served.of_override([*given] or [Step(Op.PROMPT, manifest.task or "")], roles[0])}
    if manifest:
        raise UsageError(
            f"{folder}: has no session fixture", "Record the scenario, or correct `session.source`."
        )
    raise UsageError(f"{folder}: holds no session fixture and no events.jsonl", _WHAT)


def _fixtures(folder: Path) -> dict[str, log.Log]:
    found = [path.name for path in folder.glob("session*.jsonl")]
    paths = [folder / str(name) for name in names.select(found)] if found else []
    return {path.name: log.parse(files.read_text(path), str(path)) for path in paths}


def _read(path: Path) -> list[Item]:
    data = files.read_bytes(path)
    parsed = transcript.parse(data)
    if parsed.records:
        return of_transcript(parsed)
    text = files.decode(data, str(path))
    if path.name.startswith(("session", "writer")) or '"session"' in text.partition("\n")[0]:
        return list(of_records(events_recorder.records(log.parse(text, str(path)).own_events)))
    if parsed.unreadable:
        raise FormatError(f"{path}:{parsed.unreadable[0]}: not a transcript record", _WHAT)
    return []


def _lines(items: Iterable[Item]) -> Iterator[Line]:
    for item in items:
        style = "red" if item.failed else _STYLES.get(item.role, "dim")
        role = "turn end" if item.role == "end" else item.role
        yield [(role, style), (f": {item.title}" if item.title else "", "")]
        if item.text:
            yield from block(item.text.replace("\r\n", "\n"), "dim" if item.role == "thought" else "", 2)
        if item.result is not None:
            for line in (item.result or "(empty)").replace("\r\n", "\n").split("\n"):
                yield [("  | ", "dim"), (line, "")]
        yield []
