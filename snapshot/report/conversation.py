"""`snapshot show`: a scenario, a run's folder, a session log or an `events.jsonl`, as a conversation."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from snapshot import transcript
from snapshot.base import files, yamlio
from snapshot.base.errors import FormatError, UsageError
from snapshot.formats import dialogue, log, names, script
from snapshot.formats.dialogue import Detail, Part
from snapshot.formats.override import Override
from snapshot.report import console, run_sections, scenario_parts
from snapshot.report.console import Line, block
from snapshot.report.items import Item, Role, note, of_entries, of_parts, of_unreadable
from snapshot.suite import config, steps, story
from snapshot.suite.composition import Composition
from snapshot.suite.config import SUITE_FILE
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE, Manifest, parse_manifest
from snapshot.suite.profiles import named
from snapshot.suite.steps import Op, Step

_WHAT = "Give a scenario folder, a session log or an events.jsonl."
_STYLES = {Role.USER: "cyan", Role.ASSISTANT: "green", Role.TOOL: "yellow", Role.SESSION: "bold"}


def show(path: Path) -> None:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder", _WHAT)
    shown: Mapping[str, list[Item] | str]
    if not path.is_dir():
        shown = {"": _read(path)}
    elif (path / run_sections.EVENTS).is_file():
        # A report bears with a damaged file, but here the user must be told.
        _read(path / run_sections.EVENTS)
        shown = {section.title: section.items for section in run_sections.read(path)}
    else:
        shown = dict(_in_each_agent(path))
    lines: list[Line] = []
    for name, items in shown.items():
        lines += [[(f"== {name}", "bold")], []] if name and len(shown) > 1 else []
        lines += (
            [*block(items), []] if isinstance(items, str) else _lines(items or [note("nothing was said")])
        )
    console.say(lines[:-1])


def _in_each_agent(folder: Path) -> Iterator[tuple[str, list[Item] | str]]:
    """An extension has no log, so what it stores of the conversation is shown as it is."""
    name, _, only = folder.absolute().name.rpartition("@")
    source = Path(os.path.relpath(folder / ".." / name)) if name else folder
    path = source / MANIFEST_FILE
    manifest = parse_manifest(yamlio.read(path, str(path))) if path.is_file() else None
    several = [one for one in (manifest.compositions if manifest else ()) if not name or one == only]
    stored = {one: Path(f"{os.path.abspath(source)}@{one}") for one in several}
    known = _compositions(source) if manifest else {}
    for agent, own in (stored or {"": folder}).items():
        composition = known.get(agent or manifest.composition) if manifest else None
        if composition and not composition.stores_all and (told := own / names.CONVERSATION).is_file():
            yield agent, files.read_text(told).partition("\n")[2].strip()
        else:
            for role, parts in _scenario(source, own, manifest, composition).items():
                yield f"{agent} {role}".strip(), list(of_parts(parts))


def _compositions(folder: Path) -> dict[str, Composition]:
    """A scenario is shown without a suite around it too."""
    with suppress(FormatError):
        for root in (one for one in folder.resolve().parents if (one / SUITE_FILE).is_file()):
            return config.parse_config(yamlio.read(root / SUITE_FILE, SUITE_FILE), root)
    return {}


def _scenario(
    folder: Path, stored: Path, manifest: Manifest | None, composition: Composition | None
) -> dict[str, Iterator[Part | Detail]]:
    """The parts of each role of a scenario."""
    logs = _fixtures(stored)
    if not logs and manifest and manifest.session_source:
        logs = _fixtures((folder / manifest.session_source).parent)
    if manifest and (path := folder / names.SCRIPT).exists():
        read = partial(story.parse, yamlio.read(path, str(path)), named(manifest.profile))
        written = served = read()
        with suppress(FormatError):
            served = read(composition, folder / names.SEED)
        return {"": scenario_parts.of_story(written, served, logs.values())}
    roles = [script.entries(one) for one in logs.values()] or [[]]
    if manifest and manifest.override:
        path = folder / names.OVERRIDE
        roles[0] = Override(files.read_text(path), str(path)).apply(lambda: roles[0])
    if logs:
        return {
            name: scenario_parts.of_fixture(logs[name], one) for name, one in zip(logs, roles, strict=True)
        }
    if manifest and roles[0]:
        given = (
            steps.read_input(Tree(folder.parent), folder.name).steps
            if named(manifest.profile).has_steps
            else ()
        )
        return {"": scenario_parts.of_override(given or [Step(Op.PROMPT, manifest.task or "")], roles[0])}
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
        return [*of_entries(transcript.fold(parsed.records)), *of_unreadable(parsed.unreadable)]
    text = files.decode(data, str(path))
    if path.name.startswith(("session", "writer")) or '"session"' in text.partition("\n")[0]:
        events = dialogue.read_events(log.parse(text, str(path)), from_messages=True)
        return list(of_parts(part for _, parts in events for part in parts))
    if parsed.unreadable:
        raise FormatError(f"{path}:{parsed.unreadable[0]}: not a transcript record", _WHAT)
    return []


def _lines(items: Iterable[Item]) -> Iterator[Line]:
    for item in items:
        style = "red" if item.failed else _STYLES.get(item.role, "dim")
        role = "turn end" if item.role is Role.END else item.role
        yield [(role, style), (f": {item.title}" if item.title else "", "")]
        if item.text:
            yield from block(item.text.replace("\r\n", "\n"), "dim" if item.role is Role.THOUGHT else "", 2)
        if item.result is not None:
            for line in (item.result or "(empty)").replace("\r\n", "\n").split("\n"):
                yield [("  | ", "dim"), (line, "")]
        yield []
