"""A scenario's session fixtures: whose they are, their generations, their script and their stored form.

A stored log holds no failed set-up, no host's values, no prompt text and no raw ids.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import partial

from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.formats import context, dialogue, identities, messages, names, sidecars
from snapshot.formats.log import Log, parse
from snapshot.formats.override import Override
from snapshot.suite import fixtures
from snapshot.suite.guards.folder import REFRESH, Folder, whole
from snapshot.suite.scenario import Mode
from snapshot.suite.table import source_path

_PARENT_FIXTURE = re.compile(r"session(\.v[1-9][0-9]*)?\.jsonl")
_REWRITE = "Run `snapshot refresh` to write the file again, or"


def borrowed_source(folder: Folder) -> None:
    source = folder.manifest.session_source
    if source is None:
        return
    if folder.scenario.profile.has_steps:
        hint = "Remove `session` from snapshot.yml, then record the scenario."
        folder.report(f"{folder.key}: ACP scenarios own their session", hint)
        return
    for name in folder.generations:
        hint = f"Delete {name}, or remove `session` from snapshot.yml."
        folder.report(f"{folder.key}: borrower must not own a Session fixture", hint, folder.path(name))
    if objection := _source_objection(folder, source_path(folder.key, source)):
        folder.report(f"{folder.key}: session source {objection[0]}", objection[1])


def _source_objection(folder: Folder, path: str) -> tuple[str, str] | None:
    key, name = posixpath.split(path)
    owner = folder.suite.scenarios.get(key)
    hint = "Name another scenario's parent fixture, as in ../text-turn/session.v4.jsonl."
    if path.split("/")[0] == "..":
        return "must name a corpus owner", f"The path leaves the suite. {hint}"
    if owner and owner.borrows:
        return "cannot chain through a borrower", f"{key} borrows too. Name the folder that holds the file."
    if not folder.tree.exists(path):
        return f"{path} does not exist", hint
    if not owner or not _PARENT_FIXTURE.fullmatch(name):
        return "must name a corpus owner", hint
    return None


def _reads_fixture(folder: Folder) -> bool:
    """Whether the run takes its script or its input from the fixture, and does not simply replace it."""
    if folder.is_scripted:
        return folder.mode is Mode.CHECK
    if folder.scenario.retained or folder.scenario.borrows or folder.mode not in (Mode.RECORD, Mode.ACCEPT):
        return True
    return folder.mode is Mode.RECORD and not _has_own_input(folder)


def _has_own_input(folder: Folder) -> bool:
    return folder.scenario.profile.has_steps or folder.manifest.task is not None


def _can_refresh_from_nothing(folder: Folder) -> bool:
    if folder.mode is not Mode.REFRESH or folder.scenario.retained or not _has_own_input(folder):
        return False
    if folder.manifest.override:
        # A missing or faulty override has its own fault, and may well be a whole script once it is fixed.
        override = _override(folder)
        return override is None or override.whole is not None
    return folder.scenario.profile.has_steps and not (folder.input and folder.input.has_model_turn)


def has_fixture(folder: Folder) -> None:
    if folder.scenario.borrows or folder.selected or folder.generations:
        return
    if not _reads_fixture(folder) or _can_refresh_from_nothing(folder):
        return
    if folder.is_scripted:
        hint = REFRESH
    elif not _has_own_input(folder):
        hint = "Give the task as `input: {task: ...}` in snapshot.yml, then record the scenario."
    elif folder.manifest.recording == "live":
        hint = f"fixture not found: {folder.key}/session.jsonl — run `snapshot record` first"
    else:
        hint = f"Run `snapshot refresh`. A prompt needs its replies, in {names.SCRIPT} or {names.OVERRIDE}."
    folder.report(f"{folder.key}: owner Session fixture: missing parent session fixture", hint)


def retained_generation(folder: Folder) -> None:
    kept = folder.manifest.retained_version
    for name in folder.selected if kept is not None else ():
        if name.generation != kept:
            found = f"selected Session generation v{name.generation}"
            folder.report(
                f"{folder.key}: {found} does not match expected v{kept}",
                f"Correct `sessionFormat.version`, or make v{kept} the highest generation of every role.",
                folder.path(name),
            )


def script_derives(folder: Folder) -> None:
    if folder.is_scripted:
        return
    logs = whole(folder.logs) if _reads_fixture(folder) else []
    overridden = folder.manifest.override
    if overridden and names.OVERRIDE not in folder.names:
        return
    if logs:
        file = folder.path(names.OVERRIDE) if overridden else next(iter(folder.logs))
        folder.attempt(file, partial(fixtures.read_script, folder.tree, folder.scenario, logs))
    else:
        _override(folder)  # with nothing to apply it to, it must still be well formed


def _override(folder: Folder) -> Override | None:
    if names.OVERRIDE not in folder.names:
        return None
    read = partial(fixtures.read_override, folder.tree, folder.scenario)
    return folder.attempt(folder.path(names.OVERRIDE), read)


def citations_resolve(folder: Folder) -> None:
    owner = folder.scenario.context_owner
    sidecar = f"{owner}/{names.CONTEXT}"
    pinned = folder.attempt(sidecar, partial(fixtures.read_context, folder.tree, owner))
    for path, log in (folder.logs | folder.writer_logs).items():
        if log and pinned is not None and context.dangles(log, pinned):
            hint = f"Restore that file, or refresh {owner} and this scenario."
            folder.report(f"{path} cites context that {sidecar} does not hold", hint, path)


def older_generations(folder: Folder) -> None:
    """They are neither replayed nor compared, so only their headers are read."""
    for name in sorted(set(folder.generations) - set(folder.selected)):
        path = folder.path(name)
        if (text := folder.text(path)) is not None:
            number, header = next(jsonio.numbered_lines(text), (1, ""))
            folder.attempt(path, partial(parse, "\n" * (number - 1) + header, path, name))


def stored_form(folder: Folder) -> None:
    if folder.scenario.borrows:  # its owner answers for the files
        return
    for logs in (folder.logs, folder.writer_logs):
        for path, log in logs.items():
            if log is not None:
                _refused_results(folder, path, log)
                _records(folder, path, log)
        _numbered_identities(folder, list(logs), whole(logs))


def _numbered(log: Log) -> Iterator[tuple[int, JsonObject]]:
    return zip([1, *log.lines], log.records, strict=True)


def _refused_results(folder: Folder, path: str, log: Log) -> None:
    for code, hint in folder.scenario.refused_codes.items():
        if calls := messages.failed_calls(log, code):
            line = next(n for n, one in _numbered(log) if messages.error_code(one.get("data")) == code)
            folder.report(
                f"{path} contains {code}: {', '.join(calls)}{dialogue.tools_of(log, calls)}", hint, path, line
            )


def _records(folder: Folder, path: str, log: Log) -> None:
    def refuse(finding: str, fix: str, test: Callable[[JsonObject], bool]) -> None:
        if line := next((number for number, record in _numbered(log) if test(record)), 0):
            folder.report(f"{path} {finding}", f"See line {line}. {_REWRITE} {fix}", path, line)

    keep_names = sidecars.keeps_tool_names(log)
    refuse(
        "carries a non-canonical macOS cwd token",
        "remove `/private` before {{cwd}}.",
        lambda record: b"/private{{cwd}}" in jsonio.encode(record),
    )
    refuse(
        "carries an unscrubbed system prompt",
        f"replace the prompt with {sidecars.SYSTEM}.",
        lambda record: sidecars.hide_prompt(record, log.version) != record,
    )
    refuse(
        "carries unscrubbed tool schemas",
        f'replace the tools with "{sidecars.TOOLS}".',
        lambda record: sidecars.hide_tools(record, keep_names) != record,
    )
    if not sidecars.prompt_comes_first(log):
        refuse(
            "has a request/header with no preceding system/message",
            "restore that message.",
            lambda record: record["type"] == "request/header",
        )


def _numbered_identities(folder: Folder, paths: list[str], logs: list[Log]) -> None:
    redacted = identities.redact(logs, folder.scenario.composition.rules)
    for path, old, new in zip(paths, logs, redacted, strict=False):
        for (line, before), after in zip(_numbered(old), new.records, strict=True):
            if before is not after and before != after:
                hint = f"{path}:{line} holds a raw id. {_REWRITE} replace it with a numbered token."
                folder.report(f"{folder.key}: identity redaction fixed point", hint, path, line)
                return
