"""The two files that hold a header class's system prompts and tool schemas."""

import re

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json

_MARKER_LINE = r"<!-- (?:system/message|request/header) change [0-9]+ -->"
_MARKER = re.compile(rf"\n{_MARKER_LINE}\n\n")
_LIKE_A_MARKER = re.compile(rf"^{_MARKER_LINE}$", re.MULTILINE)
_HINT = "Run `snapshot refresh` to write it again."


def section(prompt: str) -> str:
    """A prompt as its sidecar holds it.

    A checkout may convert line ends and an editor may add a byte-order mark, so the prompt's own are spelled
    out. Otherwise a prompt that has them could never match its file.
    """
    text = prompt.replace("\r", "{{cr}}").replace("\ufeff", "{{bom}}").replace("\0", "{{nul}}")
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
