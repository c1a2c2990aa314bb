"""`replay.override.json`: throws, hangs and other calls that a log cannot express."""

from collections.abc import Callable
from typing import NoReturn

from snapshot.base import files, jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.formats import chunks
from snapshot.formats.chunks import Chunk
from snapshot.formats.script import ScriptEntry

# Kind -> its required and its optional fields.
_FIELDS: dict[str, tuple[set[str], set[str]]] = {
    "chunks": ({"chunks"}, set()),
    "throw": ({"chunks", "message", "code"}, {"accepted"}),
    "hang": (set(), {"readyFile"}),
}
_PARTIAL: list[Chunk] = [
    {"type": "block-start", "index": 0, "blockType": "text"},
    {"type": "text-delta", "index": 0, "text": "partial"},
]
_HINT = (
    'An entry is {"kind": "chunks", "chunks"}, {"kind": "throw", "chunks", "message", "code", "accepted"?} '
    'or {"kind": "hang", "readyFile"?}.'
)


class Override:
    def __init__(self, text: str, file: str) -> None:
        self._file = file
        self.whole: list[ScriptEntry] | None = None
        self._patches: list[tuple[int, ScriptEntry]] = []
        try:
            document = jsonio.loads(text)
        except ValueError as error:
            self._refuse("document", f"is not valid JSON: {error}")
        if isinstance(document, list):
            self.whole = [self._entry(entry, f"entry {index}") for index, entry in enumerate(document)]
        elif isinstance(dig(document, "patches"), list) and len(document) == 1:
            self._patches = [self._patch(p, f"patch {index}") for index, p in enumerate(document["patches"])]
        else:
            self._refuse("document", "must be a ReplayEntry[] or { patches: [...] }")

    def apply(self, derive: Callable[[], list[ScriptEntry]]) -> list[ScriptEntry]:
        """The parent's script. `derive` is called only if the override is a list of patches."""
        if self.whole is not None:
            return self.whole
        derived = derive()
        script = dict(enumerate(derived))
        seen: set[int] = set()
        for index, entry in self._patches:
            if index > len(derived):
                raise FormatError(
                    f"override patch index {index} out of range (derived script has {len(derived)} call(s); "
                    f"== length appends): {self._file}",
                    "Calls are counted from 0.",
                )
            if index in seen:
                raise FormatError(f"duplicate override patch index {index}: {self._file}", "Keep one.")
            seen.add(index)
            script[index] = entry
        return list(script.values())

    def _refuse(self, where: str, detail: str) -> NoReturn:
        raise FormatError(f"invalid override {self._file}: {where} {detail}", _HINT)

    def _patch(self, patch: Json, where: str) -> tuple[int, ScriptEntry]:
        if not isinstance(patch, dict) or set(patch) != {"at", "entry"}:
            self._refuse(where, "must contain exactly at and entry")
        if not jsonio.is_count(patch["at"]):
            self._refuse(where, "at must be a non-negative safe integer")
        return patch["at"], self._entry(patch["entry"], f"{where}.entry")

    def _entry(self, entry: Json, where: str) -> ScriptEntry:
        if not isinstance(entry, dict):
            self._refuse(where, "must be an object")
        kind = entry.get("kind")
        if not isinstance(kind, str) or kind not in _FIELDS:
            self._refuse(where, f"has unknown kind {jsonio.dumps(kind)}")
        required, optional = _FIELDS[kind]
        if not required <= set(entry) - {"kind"} <= required | optional:
            self._refuse(where, f"has invalid {kind}-entry fields")
        self._check_fields(entry, where)
        if kind == "hang":
            return ScriptEntry("hang", _PARTIAL, ready_file=entry.get("readyFile", ""))
        stream = self._chunks(entry["chunks"], where)
        accepted = entry.get("accepted", bool(stream))
        return ScriptEntry(entry["kind"], stream, entry.get("message", ""), entry.get("code", ""), accepted)

    def _check_fields(self, entry: JsonObject, where: str) -> None:
        for key in ("message", "code", "readyFile"):
            if key in entry and not (isinstance(entry[key], str) and entry[key]):
                self._refuse(where, f"{key} must be a non-empty string")
        if not isinstance(entry.get("accepted", False), bool):
            self._refuse(where, "accepted must be a boolean")
        if "readyFile" in entry and not files.is_plain_relative(entry["readyFile"]):
            self._refuse(where, "readyFile must be a relative path inside the workspace")

    def _chunks(self, stream: Json, where: str) -> list[Chunk]:
        if not isinstance(stream, list):
            self._refuse(where, "chunks must be an array")
        for index, chunk in enumerate(stream):
            if dig(chunk, "type") not in chunks.CHUNK_TYPES:
                self._refuse(f"{where}.chunks[{index}]", "must have a known StreamChunk type")
            try:
                chunks.check(chunk)
            except ValueError as error:
                self._refuse(f"{where}.chunks[{index}]", f"cannot be served: {error}")
        return stream
