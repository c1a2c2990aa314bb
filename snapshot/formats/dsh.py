"""dsh's own wording and field names, as far as normalising and replaying depend on them.

The tokens that it brings are for compositions with `log: dsh`, whether or not they start from a preset.
"""

import re
from collections.abc import Mapping

from snapshot.base.jsonio import Json, JsonObject, replace_at, same

# Roots found in fixtures that dsh's own suite wrote. A live run's come from its composition.
SPILL_ROOTS = (
    r"\{\{cwd\}\}[/\\]+\.spill",
    r"(?:\b[A-Za-z]:)?(?<![/\\])[/\\]+(?:tmp|t)[/\\]+(?:dsh-acp-snap-[0-9a-f]{9}|dsh-acp-snapshot-spill)",
)
SPILL_FILE = (
    r"[/\\]+session-[0-9a-f]{12}[/\\]+[0-9a-f]{12}-[A-Za-z0-9._~-]+?"
    r"""(?=\. Use read with offset/limit|[\s)"'`<]|\\+"|\Z)"""
)
SPILL_FOLDER = re.compile(r"session-[0-9a-f]{12}[/\\]")
_SPILL_NAME = re.compile(r".*[/\\][0-9a-f]{12}-", re.DOTALL)

_EVENT_READ = re.compile(
    r"(Session [^\r\n]+ — [^\r\n]+\r?\nTarget event seq \d+:\r?\n```json\r?\n\{(?=\r?\n))"
    r"(.*?)(?=\r?\n```(?:\r?\n|\Z)|\r?\n\r?\n\(Omitted )",
    re.DOTALL,
)
_EVENT_TIME = re.compile(r'(?<=\n  "time": )\d+(?=,(?:\r?\n|\Z))')
_OMITTED = re.compile(r"(\n\r?\n\(Omitted )\d+(?= bytes\.)")

# Text in which a backslash is known to be part of a path.
PATH_SPANS = (re.compile(r"<path>[^<]*</path>"), re.compile(r"Additional instructions from: [^\r\n]*"))
STARTED_CHILD = re.compile(r"""started subagent ([^\s"'<>]+)""")
IDS_IN_PROSE = {"as message ": "message", "Anonymous user: ": "id"}  # the words before a UUID, and its kind
# Key -> kind, and whether a value with no UUID in it is claimed too.
ID_KEYS = {
    "commandId": ("command", True),
    "rpcId": ("rpc", True),
    "retryId": ("retry", False),
    "runId": ("workflow", False),
}
CLOCKS = {
    "hook/result": ("data.durationMs",),
    "goal/change": ("data.createdAt", "data.updatedAt"),
    "feedback/message-put": ("data.item.createdAt", "data.item.updatedAt"),
    "subagent/catalog": ("data.childCreatedAt",),
}
# A child is handed settings that its parent took by default, so these cannot match the pin's.
CHILD_SETTINGS = ("adapterDefaults",)
# A result with one of these codes says that the run was broken, not what the agent does.
REFUSED_CODES = {
    "UNKNOWN_TOOL": "The model called a tool that the agent lacks. Fix the name or the composition.",
    "SANDBOX_UNAVAILABLE": "The host has no sandbox. Install bwrap or set `permission: danger-full-access`.",
}
# From 0.2, the shell tool's result has no code for this.
UNCODED = {
    "SANDBOX_UNAVAILABLE": re.compile(r'Error: sandbox mode "[\w-]+" is requested but no sandbox backend')
}


def without_event_clocks(text: str) -> str:
    """`text`, with tokens for the clocks of a log event that dsh read back to the model."""
    match = _EVENT_READ.match(text)
    if match is None:
        return text
    block = _EVENT_TIME.sub("{{eventTime}}", match[2])
    return _OMITTED.sub(r"\1{{eventOmittedBytes}}", match[1] + block + text[match.end() :])


def spill_token(path: str) -> str:
    return f"{{{{spillLocator:{_SPILL_NAME.sub('', path)}}}}}"


def without_source_version(event: JsonObject, version: int) -> Json:
    """A delivery receipt repeats its log's generation, which is not compared."""
    if event["type"] != "session-log-deepseek/delivery-accepted":
        return event
    path = ["data", "sessionFormatVersion"]
    return replace_at(event, path, lambda v: "{{sourceSessionFormatVersion}}" if same(v, version) else v)


def patch_rows(patch: Mapping[str, JsonObject]) -> list[JsonObject]:
    """A composition's `patch`, as the file that dsh's `--patch` takes. A row with no id adds plugins."""
    return [{"id": row, **rest} if row else rest for row, rest in patch.items()]
