"""Raw transcript records: their types, one canonical session, and a tolerant reader.

This package also ships alone, under another name. It must use only the standard library and relative imports.
"""

from .canonical import CANONICAL_SESSION_ID, CANONICAL_SESSION_JSONL, CANONICAL_SESSION_RECORDS
from .reader import Call, Entry, Message, Other, Transcript, TurnEnd, fold, parse
from .records import (
    RECORD_TYPES,
    ErrorRecord,
    NoticeRecord,
    PermissionResolvedRecord,
    PlanRecord,
    TextDeltaRecord,
    ThoughtRecord,
    ToolCallRecord,
    ToolCallSummaryRecord,
    ToolResultRecord,
    TranscriptRecord,
    TurnEndRecord,
    UsageUpdateRecord,
    UserPromptRecord,
)
from .schema import json_schema, validate

__all__ = [
    "CANONICAL_SESSION_ID",
    "CANONICAL_SESSION_JSONL",
    "CANONICAL_SESSION_RECORDS",
    "RECORD_TYPES",
    "Call",
    "Entry",
    "ErrorRecord",
    "Message",
    "NoticeRecord",
    "Other",
    "PermissionResolvedRecord",
    "PlanRecord",
    "TextDeltaRecord",
    "ThoughtRecord",
    "ToolCallRecord",
    "ToolCallSummaryRecord",
    "ToolResultRecord",
    "Transcript",
    "TranscriptRecord",
    "TurnEnd",
    "TurnEndRecord",
    "UsageUpdateRecord",
    "UserPromptRecord",
    "fold",
    "json_schema",
    "parse",
    "validate",
]
