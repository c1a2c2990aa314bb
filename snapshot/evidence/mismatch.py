"""Turning differences into failures."""

from collections.abc import Mapping, Sequence

from snapshot.evidence import diff
from snapshot.evidence.diff import Place
from snapshot.evidence.failure import Failure

HINT = "If the agent was meant to change, accept this run or refresh the scenario."


def mismatch(
    kind: str,
    message: str,
    places: list[Place],
    file: str = "",
    *,
    passages: Mapping[str, str] | None = None,
    lines: Sequence[int] = (),
    hint: str = HINT,
) -> list[Failure]:
    """One failure, or none if nothing differs. `lines` gives the file's line for each expected record."""
    if not places:
        return []
    found = diff.describe(places, passages)
    line = lines[min(found.position, len(lines) - 1)] if lines else 0
    return [Failure(kind, message, hint, found.diff, found.divergence, file, line)]
