"""`snapshot show`: a scenario, a session log or a transcript as a conversation."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from snapshot import transcript
from snapshot.base import files, yamlio
from snapshot.base.errors import FormatError, UsageError
from snapshot.drivers import events_recorder
from snapshot.profiles import PROFILES
from snapshot.report import console, conversation
from snapshot.report.console import Line, block
from snapshot.report.conversation import Item
from snapshot.session import log, names
from snapshot.suite.manifest import parse_manifest

_WHAT = "Give a scenario folder, a session log or an events.jsonl."
_STYLES = {"user": "cyan", "assistant": "green", "tool": "yellow", "session": "bold"}


def show(path: Path) -> None:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder", _WHAT)
    sources = _sources(path) if path.is_dir() else [path]
    lines: list[Line] = []
    for source in sources:
        lines += [[(f"== {source.name}", "bold")], []] if len(sources) > 1 else []
        lines += _lines(_read(source) or [Item("other", "nothing was said")])
    console.say(lines[:-1])


def _sources(folder: Path) -> list[Path]:
    """A run's transcript, else the folder's selected fixtures, else those that it borrows."""
    if (folder / "events.jsonl").is_file():
        return [folder / "events.jsonl"]
    if own := _fixtures(folder):
        return own
    manifest = folder / "snapshot.yml"
    if not manifest.is_file():
        raise UsageError(f"{folder}: holds no session fixture and no events.jsonl", _WHAT)
    source = parse_manifest(yamlio.read(manifest, str(manifest)), PROFILES).session_source
    if source and (borrowed := _fixtures((folder / source).parent)):
        return borrowed
    raise UsageError(f"{folder}: has no session fixture", "Record the scenario, or correct `session.source`.")


def _fixtures(folder: Path) -> list[Path]:
    found = [path.name for path in folder.glob("session*.jsonl")]
    return [folder / str(name) for name in names.select(found)] if found else []


def _read(path: Path) -> list[Item]:
    data = files.read_bytes(path)
    parsed = transcript.parse(data)
    if parsed.records:
        return conversation.of_transcript(parsed)
    text = files.decode(data, str(path))
    if path.name.startswith(("session", "writer")) or '"session"' in text.partition("\n")[0]:
        return list(conversation.of_records(events_recorder.records(log.parse(text, str(path)).own_events)))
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
