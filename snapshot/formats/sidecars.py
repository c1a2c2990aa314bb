"""System prompts and tool schemas: a log keeps tokens in their place, and two sidecar files hold them."""

import re
from itertools import repeat

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig, objects, replace_at
from snapshot.formats.log import Log

SYSTEM = "{{system}}"
TOOLS = "{{tools}}"
# A checkout or an editor would change these.
SPELLED = {"\r": "{{cr}}", "\ufeff": "{{bom}}", "\0": "{{nul}}"}
_MARKER_LINE = r"<!-- (?:system/message|request/header) change [0-9]+ -->"
_MARKER = re.compile(rf"\n{_MARKER_LINE}\n\n")
_LIKE_A_MARKER = re.compile(rf"^{_MARKER_LINE}$", re.MULTILINE)
_HINT = "Run `snapshot refresh` to write it again."


def hide_prompt(event: JsonObject, version: int) -> JsonObject:
    if event["type"] == "system/message":
        event = replace_at(event, ["data", "message", "content", "0", "text"], lambda _: SYSTEM)
    elif event["type"] == "request/header" and version < 3:
        event = replace_at(event, ["data", "header", "system"], lambda _: SYSTEM)
    return event


def hide_tools(event: JsonObject, keep_names: bool) -> JsonObject:
    def hidden(tools: Json) -> Json:
        if keep_names and isinstance(tools, list):
            return [tool.get("name") if isinstance(tool, dict) else tool for tool in tools]
        return TOOLS

    if event["type"] == "request/header":
        event = replace_at(event, ["data", "header", "tools"], hidden)
    return event


def keeps_tool_names(log: Log) -> bool:
    """A `developer/message` adds and removes tools by name, so the names stay beside it."""
    return any(event["type"] == "developer/message" for event in log.events)


def without_prompts(log: Log) -> Log:
    return Log(log.header, list(map(hide_prompt, log.events, repeat(log.version))), log.lines)


def without_tools(log: Log) -> Log:
    keep_names = keeps_tool_names(log)
    return Log(log.header, [hide_tools(event, keep_names) for event in log.events], log.lines)


def requests(log: Log) -> list[JsonObject]:
    """The `data` of each `request/header`: `{header, reason}`."""
    return objects(log.data("request/header"))


def first_config(log: Log) -> Json:
    """The settings of the log's first request, which name its provider and model."""
    return dig(requests(log), 0, "header", "config")


def pinned_requests(log: Log) -> list[JsonObject]:
    """Those that a pin counts: a `series` only repeats the one before."""
    return [request for request in requests(log) if request.get("reason") != "series"]


def prompts(log: Log) -> list[str]:
    """Each system prompt in order; the empty string stands for none."""
    if log.version < 3:
        return [str(dig(request, "header", "system") or "") for request in pinned_requests(log)]
    return [str(dig(data, "message", "content", 0, "text") or "") for data in log.data("system/message")]


def prompt_comes_first(log: Log) -> bool:
    kinds = (event["type"] for event in log.events if event["type"] in ("system/message", "request/header"))
    return log.version < 3 or next(kinds, "") != "request/header"


def with_last_line_end(prompt: str) -> str:
    """A sidecar ends in a line feed whether its prompt does or not, so the prompt's own is spelled out."""
    return prompt[:-1] + "{{lf}}" if prompt.endswith("\n") else prompt


def spelled_out(text: str) -> str:
    for character, token in SPELLED.items():  # `translate` is slow on text that is not ASCII
        text = text.replace(character, token)
    return text


def section(prompt: str) -> str:
    """A prompt as its sidecar holds it.

    A checkout may convert line ends and an editor may add a byte-order mark, so the prompt's own are spelled
    out. Otherwise a prompt that has them could never match its file.
    """
    text = spelled_out(prompt)
    text = _LIKE_A_MARKER.sub(lambda match: match[0].replace("<", "{{lt}}"), text)
    text = text.encode("utf-8", "backslashreplace").decode()
    return text if text.endswith("\n") else text + "\n"


def write_prompts(prompts: list[str], version: int = 4) -> str:
    event = "system/message" if version >= 3 else "request/header"
    return "".join(
        (f"\n<!-- {event} change {number} -->\n\n" if number else "") + section(prompt)
        for number, prompt in enumerate(prompts)
    )


def read_prompts(text: str) -> list[str]:
    """The first prompt, then each changed one."""
    return _MARKER.split(text)


def write_same_as(key: str) -> str:
    """A sidecar of either kind that stands for that pin's. No prompt can: its braces are escaped."""
    return jsonio.dumps({"{{sameAs}}": key}) + "\n"


def same_as(text: str) -> str:
    """The key that such a sidecar names; empty for any other."""
    try:
        key = jsonio.loads(text)["{{sameAs}}"] if '"{{sameAs}}"' in text[:30] else ""
    except (ValueError, TypeError, KeyError):
        return ""
    return key if isinstance(key, str) else ""


def write_schemas(sets: list[Json]) -> str:
    return jsonio.pretty({"initial": sets[0], "changes": sets[1:]})


def read_schemas(text: str, label: str) -> list[Json]:
    """The first header's tools, then each changed header's."""
    try:
        document = jsonio.loads(text)
    except ValueError as error:
        raise FormatError(f"{label}: invalid JSON: {error}", _HINT) from None
    if not isinstance(document, dict):
        raise FormatError(f"{label}: tool-schema snapshot must be an object", _HINT)
    initial, changes = document.get("initial"), document.get("changes")
    if not isinstance(changes, list) or not all(isinstance(tools, list) for tools in [initial, *changes]):
        raise FormatError(
            f"{label}: tool-schema snapshot must carry array-valued initial and changes fields", _HINT
        )
    return [initial, *changes]
