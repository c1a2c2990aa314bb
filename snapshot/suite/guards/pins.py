"""A pin's fixture and sidecars against its declared counts, and the sidecars of children."""

import re
from functools import partial

from snapshot.base.jsonio import Json
from snapshot.base.shapes import spelled
from snapshot.formats import names, sidecars
from snapshot.formats.log import Log
from snapshot.suite import fixtures
from snapshot.suite.guards.folder import REFRESH, Family, Folder

_NEWLINE = "Add the final newline that an editor removed."
_OWNED = "{key}/{file} presence must match snapshot-source ownership"
_FIX = "make this scenario a pin that names no source for it"
_PROMPT, _SCHEMAS = names.prompt_sidecar(), names.schemas_sidecar()
FAMILIES = (
    Family(re.escape(_PROMPT), lambda f: [_PROMPT] * (f.scenario.pin.prompt_owner == f.key), _OWNED, _FIX),
    Family(re.escape(_SCHEMAS), lambda f: [_SCHEMAS] * (f.scenario.pin.schemas_owner == f.key), _OWNED, _FIX),
    Family(
        r"system-prompt\.[0-9]+\.expected\.md",
        lambda f: [names.prompt_sidecar(role) for role in f.manifest.child_system_prompts],
        "{key}: child system-prompt sidecars must match `pinsChildSystemPrompts`",
        "list that child under `header.childSystemPrompts`",
        aside=spelled("`pinsChildSystemPrompts`", "header.childSystemPrompts"),
    ),
    Family(
        r"tool-schemas\.[0-9]+\.expected\.json",
        lambda f: [names.schemas_sidecar(role) for role in f.manifest.child_tool_schemas],
        "{key}: child tool-schema sidecars must match `pinsChildToolSchemas`",
        "list that child under `header.childToolSchemas`",
        aside=spelled("`pinsChildToolSchemas`", "header.childToolSchemas"),
    ),
)


def _sidecar(folder: Folder, path: str) -> str | None:
    read = partial(fixtures.sidecar, folder.tree, path)
    return folder.attempt(path, read) if folder.tree.exists(path) else None


def _pinning_log(folder: Folder) -> tuple[str, Log | None]:
    """A retained fixture shows an old agent; what today's sends is in the writer file."""
    if not folder.scenario.is_pin:
        return "", None
    if folder.scenario.retained:
        path = folder.path(names.writer(0))
        return path, folder.writer_logs.get(path)
    return next(iter(folder.logs.items()), ("", None))


def _recount(field: str, found: int) -> str:
    if found < 0:
        return "A pin must call the model. Pin another scenario of the class."
    return f"Refresh the pin, or write `{field}: {found}` under `header` in its snapshot.yml."


def pinning_fixture(folder: Folder) -> None:
    path, log = _pinning_log(folder)
    if log is None:
        return
    pin, requests = folder.scenario.pin, sidecars.pinned_requests(log)
    changed = sum(request.get("reason") == "change" for request in requests)
    carries = "a pinning fixture must carry exactly its declared"

    def report(message: str, hint: str) -> None:
        folder.report(f"{pin.key}: {message}", hint, path)

    if not requests or (len(requests) != 1 + pin.changes and not pin.is_open):
        resumed = "A pin cannot resume a session, or repeat its first header. Pin another scenario."
        hint = resumed if len(requests) > 1 + changed else _recount("changes", len(requests) - 1)
        report("unexpected request/header count", hint)
    if changed != pin.changes and not pin.is_open:
        report(f"{carries} changed headers", _recount("changes", changed))
    if (
        log.version >= 3
        and not pin.is_open
        and (found := len(sidecars.prompts(log)) - 1) != pin.prompt_changes
    ):
        report(f"{carries} system/message count", _recount("promptChanges", found))
    for header in (request.get("header") for request in requests):
        if not isinstance(header, dict):
            report("pinned request header must be an object", "Refresh the pin.")
        elif header.get("tools") != sidecars.TOOLS and not sidecars.keeps_tool_names(log):
            report(
                "tools must use the sidecar token",
                f'Refresh the pin, or write "tools":"{sidecars.TOOLS}".',
            )


def class_sidecars(folder: Folder) -> None:
    if folder.scenario.is_pin:
        _class_prompts(folder)
        _class_schemas(folder)


def _class_prompts(folder: Folder) -> None:
    pin, (_, log) = folder.scenario.pin, _pinning_log(folder)
    path = f"{pin.prompt_owner}/{_PROMPT}"
    text = _sidecar(folder, path)
    if text is None:
        return
    if pin.prompt_owner == pin.key and not text:
        folder.report(f"{path} must not be empty", REFRESH, path)
    elif pin.prompt_owner == pin.key and not text.endswith("\n"):
        folder.report(f"{path} must end in a newline", _NEWLINE, path)
    # Before v3 the prompt is part of the header, so one count covers both.
    field, declared = (
        ("changes", pin.changes) if log and log.version < 3 else ("promptChanges", pin.prompt_changes)
    )
    if (found := len(sidecars.read_prompts(text)) - 1) != declared and not pin.is_open:
        message = f"prompt change count must match {folder.scenario.name}'s expectedPromptChanges"
        hint = spelled("expectedPromptChanges", f"header.{field}") + _recount(field, found)
        folder.report(f"{pin.prompt_owner}: {message}", hint, path)


def _class_schemas(folder: Folder) -> None:
    pin = folder.scenario.pin
    path = f"{pin.schemas_owner}/{_SCHEMAS}"
    sets = _schema_sets(folder, path, owned=pin.schemas_owner == pin.key)
    if sets and len(sets) != 1 + pin.changes and not pin.is_open:
        message = f"tool-schema sequence must match {folder.scenario.name}'s header sequence"
        folder.report(f"{pin.schemas_owner}: {message}", _recount("changes", len(sets) - 1), path)


def _schema_sets(folder: Folder, path: str, *, owned: bool = True) -> list[Json] | None:
    text = _sidecar(folder, path)
    sets = None if text is None else folder.attempt(path, partial(sidecars.read_schemas, text, path))
    if owned and sets and text != (canonical := sidecars.write_schemas(sets)):
        hint = (
            f"It has only `initial` then `changes`, indented by two spaces; keep formatters off it. {REFRESH}"
        )
        message = f"{path} must use canonical JSON formatting"
        folder.report(message, _NEWLINE if text == canonical[:-1] else hint, path)
    return sets


def child_sidecars(folder: Folder) -> None:
    for role in folder.manifest.child_tool_schemas:
        _child_exists(folder, role, "schema", "childToolSchemas")
        path = folder.path(names.schemas_sidecar(role))
        sets = _schema_sets(folder, path)
        if sets and not sets[0]:
            folder.report(f"{path} must pin at least one schema", _undeclare(role, "childToolSchemas"), path)
    for role in folder.manifest.child_system_prompts:
        _child_exists(folder, role, "prompt", "childSystemPrompts")
        _child_prompt(folder, role)


def _undeclare(role: int, field: str) -> str:
    return f"Take {role} out of `header.{field}` and delete its sidecar, or refresh the scenario."


def _child_exists(folder: Folder, role: int, kind: str, field: str) -> None:
    if 0 < len(folder.selected) <= role:
        message = f"{folder.key}: child {kind} pin {role} must name an existing session.<n>.jsonl fixture"
        folder.report(message, _undeclare(role, field))


def _child_prompt(folder: Folder, role: int) -> None:
    path = folder.path(names.prompt_sidecar(role))
    text = folder.text(path)
    if text is None:
        return
    pinned = _sidecar(folder, f"{folder.scenario.pin.prompt_owner}/{_PROMPT}")
    if not text.strip():
        folder.report(f"{path} must pin a non-empty prompt", _undeclare(role, "childSystemPrompts"), path)
    elif not text.endswith("\n"):
        folder.report(f"{path} must end in a newline", _NEWLINE, path)
    elif pinned is not None and text == sidecars.read_prompts(pinned)[0]:
        folder.report(f"{path} must differ from its class pin", _undeclare(role, "childSystemPrompts"), path)
