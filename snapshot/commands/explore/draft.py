"""A lenient scenario in memory, in the words of `script.yml`, so that what is run is what is written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.commands.scaffold import new_files
from snapshot.suite import script_file, steps, workspace
from snapshot.suite.workspace import Seed

_NOT_REPLIES = ("prompt", "step", "title", "child", "elicitation")


@dataclass(frozen=True)
class Draft:
    entries: Sequence[JsonObject]
    seed: Seed = field(default_factory=Seed)

    @classmethod
    def of(cls, entries: Iterable[Json], seed: Seed) -> "Draft":
        return cls([one if isinstance(one, dict) else {"text": one} for one in entries], seed)

    @property
    def script(self) -> str:
        plain = (one["text"] if list(one) == ["text"] else one for one in self.entries)
        return new_files.entries([{"text": one} if isinstance(one, list) else one for one in plain])

    @property
    def replies(self) -> list[int]:
        """Where those to the parent stand."""
        return [at for at, entry in enumerate(self.entries) if not entry.keys() & set(_NOT_REPLIES)]

    @property
    def calls(self) -> list[JsonObject]:
        return [call for at in self.replies for call in script_file.calls_of(self.entries[at])]

    def turn(self, at: int) -> range:
        """From the prompt above that entry to the next prompt or step."""
        marks = [n for n, entry in enumerate(self.entries) if "prompt" in entry or "step" in entry]
        start = max((n for n in marks if n <= at), default=0)
        return range(start, min((n for n in marks if n > at), default=len(self.entries)))

    def file(self, path: str) -> bytes | None:
        found = (one for one in self.seed.entries if one.path == path and one.kind in ("text", "binary"))
        return next((one.data for one in found), None)

    def with_file(self, path: str, data: bytes | None) -> "Draft":
        others = [one for one in self.seed.entries if one.path != path]
        own = [] if data is None else [workspace.of_bytes(path, data)]
        return replace(self, seed=self.seed._replace(entries=others + own))

    def spliced(self, start: int, stop: int, *entries: JsonObject) -> "Draft":
        return replace(self, entries=[*self.entries[:start], *entries, *self.entries[stop:]])


def op_of(entry: JsonObject) -> str:
    """Empty for an entry that is no step."""
    return str(dig(entry, "step", "op") or entry.get("step", ""))


def is_prompt(entry: JsonObject) -> bool:
    return "prompt" in entry or op_of(entry) in steps.PROMPTS


def with_calls(reply: JsonObject, calls: Sequence[JsonObject]) -> JsonObject:
    own = {key: value for key, value in reply.items() if key != "calls" and key not in script_file.CALL}
    return own | (dict(calls[0]) if len(calls) == 1 else {"calls": list(calls)} if calls else {})


def calls_of(reply: JsonObject) -> list[JsonObject]:
    """Each without the keys that belong to the reply as a whole."""
    calls = script_file.calls_of(reply)
    return [{key: value for key, value in call.items() if key in script_file.CALL} for call in calls]
