"""What an agent's usage updates say, apart from what depends on the host and on the length of its prompt."""

from snapshot.base.jsonio import JsonObject, dig
from snapshot.base.text import repeated
from snapshot.formats import frames, script
from snapshot.formats.log import Log


def reported(heard: list[JsonObject], logs: list[Log]) -> str:
    """Such as `1200, more x2`. A count of the agent's own making is told only by how it moves."""
    updates = (frame for frame in heard if frames.update_kind(frame) == "usage_update")
    counts = [used for one in updates if type(used := dig(one, "params", "update", "used")) in (int, float)]
    exact = _of_provider(logs) if counts else set()
    words = [
        str(used) if used in exact else "more" if used > before else "same" if used == before else "less"
        for before, used in zip([0, *counts], counts, strict=False)
    ]
    return repeated(words)


def _of_provider(logs: list[Log]) -> set[int]:
    """The totals that agents take from a reply's usage."""
    totals = {0}
    for chunk in (chunk for log in logs for _, stream in script.replies(log) for chunk in stream):
        if chunk["type"] == "usage":
            usage = chunk["usage"]
            read, written = usage["inputTokens"], usage["outputTokens"]
            cached = usage.get("cacheReadTokens", 0) + usage.get("cacheWriteTokens", 0)
            totals |= {read, read + written, read + cached, read + cached + written}
    return totals
