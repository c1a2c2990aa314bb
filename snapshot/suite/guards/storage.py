"""The stored form of a log: no failed set-up, no host's values, no prompt text, no raw ids."""

from collections.abc import Callable, Iterator

from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.dsh import dialect
from snapshot.session import identities, messages, request_headers
from snapshot.session.log import Log
from snapshot.suite.guards.folder import Folder, whole

_REWRITE = "Run `snapshot refresh` to write the file again, or"


def _mac_cwd(log: Log) -> Callable[[JsonObject], bool]:
    return lambda record: b"/private{{cwd}}" in jsonio.encode(record)


def _prompt_text(log: Log) -> Callable[[JsonObject], bool]:
    return lambda record: request_headers.hide_prompt(record, log.version) != record


def _tool_schemas(log: Log) -> Callable[[JsonObject], bool]:
    keep_names = request_headers.keeps_tool_names(log)
    return lambda record: request_headers.hide_tools(record, keep_names) != record


def _early_header(log: Log) -> Callable[[JsonObject], bool]:
    in_order = request_headers.prompt_comes_first(log)
    return lambda record: not in_order and record["type"] == "request/header"


# Makes the test of one log's records; what a record that meets it means; the fix by hand.
_RULES = (
    (_mac_cwd, "carries a non-canonical macOS cwd token", "remove `/private` before {{cwd}}."),
    (
        _prompt_text,
        "carries an unscrubbed system prompt",
        f"replace the prompt with {request_headers.SYSTEM}.",
    ),
    (_tool_schemas, "carries unscrubbed tool schemas", f'replace the tools with "{request_headers.TOOLS}".'),
    (_early_header, "has a request/header with no preceding system/message", "restore that message."),
)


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
    for code, hint in dialect.REFUSED_CODES.items():
        if calls := messages.failed_calls(log, code):
            line = next(
                n for n, record in _numbered(log) if jsonio.dig(record, "data", "error", "code") == code
            )
            folder.report(f"{path} contains {code}: {', '.join(calls)}", hint, path, line)


def _records(folder: Folder, path: str, log: Log) -> None:
    for make_test, finding, fix in _RULES:
        test = make_test(log)
        if line := next((number for number, record in _numbered(log) if test(record)), 0):
            folder.report(f"{path} {finding}", f"See line {line}. {_REWRITE} {fix}", path, line)


def _numbered_identities(folder: Folder, paths: list[str], logs: list[Log]) -> None:
    redacted = identities.redact(logs, folder.scenario.composition.rules.id_keys)
    for path, old, new in zip(paths, logs, redacted, strict=False):
        for (line, before), after in zip(_numbered(old), new.records, strict=True):
            if before is not after and before != after:
                hint = f"{path}:{line} holds a raw id. {_REWRITE} replace it with a numbered token."
                folder.report(f"{folder.key}: identity redaction fixed point", hint, path, line)
                return
