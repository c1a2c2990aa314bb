"""The files that are derived from the types and the canonical session."""

import json

from .canonical import CANONICAL_SESSION_JSONL
from .schema import json_schema


def generated() -> dict[str, str]:
    """Each file's content, by its path relative to this package."""
    return {
        "fixtures/canonical-session.jsonl": CANONICAL_SESSION_JSONL,
        "fixtures/transcript-record.schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }
