"""One type per kind of record. The validator and the JSON Schema are derived from these.

A field that does not apply is left out, never null.
"""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, get_args, get_type_hints


class _Record(TypedDict):
    seq: int
    ts: str
    sessionId: str


class UserPromptRecord(_Record):
    """Opens a turn. `source` says who sent it. `attachments` are the types of its other blocks."""

    kind: Literal["user-prompt"]
    text: str
    source: NotRequired[str]
    attachments: NotRequired[list[str]]


class ThoughtRecord(_Record):
    """A piece of reasoning. A partial one is an unfinished line."""

    kind: Literal["thought"]
    text: str
    partial: NotRequired[Literal[True]]
    crlf: NotRequired[Literal[True]]
    startsMessage: NotRequired[Literal[True]]


class TextDeltaRecord(_Record):
    """A piece of the reply. A partial one is an unfinished line."""

    kind: Literal["text-delta"]
    text: str
    partial: NotRequired[Literal[True]]
    crlf: NotRequired[Literal[True]]
    startsMessage: NotRequired[Literal[True]]


class ToolCallRecord(_Record):
    """Announces a call or, with `isUpdate`, gives a newer view of the call with the same id."""

    kind: Literal["tool-call"]
    toolCallId: str
    toolName: str
    arguments: dict[str, Any]
    isUpdate: NotRequired[Literal[True]]


class ToolResultRecord(_Record):
    """The outcome of a call, exactly as it was received."""

    kind: Literal["tool-result"]
    toolCallId: str
    result: Any
    isError: NotRequired[bool]


class ToolCallSummaryRecord(_Record):
    """Sums up the call whose result comes directly before it."""

    kind: Literal["tool-call-record"]
    tool: str
    command: NotRequired[str]
    args: NotRequired[Any]
    isError: bool
    durationMs: NotRequired[float]
    createdPrUrl: NotRequired[str]
    createdPrNumber: NotRequired[int]


class PermissionResolvedRecord(_Record):
    """The answer to a permission request."""

    kind: Literal["permission-resolved"]
    toolCallId: str
    decision: str
    optionId: NotRequired[str]


class TurnEndRecord(_Record):
    """Closes a turn."""

    kind: Literal["turn-end"]
    reason: NotRequired[str]


class NoticeRecord(_Record):
    """A remark by the host, not by the agent."""

    kind: Literal["notice"]
    text: str


class Cost(TypedDict):
    amount: float
    currency: str


class UsageUpdateRecord(_Record):
    """How full the context is. Bookkeeping, with nothing to display."""

    kind: Literal["usage_update"]
    size: float
    used: float
    cost: NotRequired[Cost]
    tokensIn: NotRequired[float]
    tokensOut: NotRequired[float]


class PlanRecord(_Record):
    """The agent's whole plan, as it sent it."""

    kind: Literal["plan"]
    entries: list[Any]


class ErrorDetail(TypedDict):
    message: str


class ErrorRecord(_Record):
    """Why a turn failed."""

    kind: Literal["error"]
    error: ErrorDetail


TranscriptRecord: TypeAlias = (
    UserPromptRecord
    | ThoughtRecord
    | TextDeltaRecord
    | ToolCallRecord
    | ToolResultRecord
    | ToolCallSummaryRecord
    | PermissionResolvedRecord
    | TurnEndRecord
    | NoticeRecord
    | UsageUpdateRecord
    | PlanRecord
    | ErrorRecord
)

RECORD_TYPES: dict[str, type] = {
    get_args(get_type_hints(member)["kind"])[0]: member for member in get_args(TranscriptRecord)
}
