"""The rows of a session file, one at a time, so that its size does not matter."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from snapshot.base import compression, files, jsonio, limits
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject
from snapshot.commands.scaffold.sessions.items import Place

KINDS = "It must be a session file of Claude Code, Codex, Gemini CLI or dsh, as the agent wrote it."


def read(path: Path) -> Iterator[tuple[Place, JsonObject]]:
    if not path.is_file():
        raise FormatError(f"{path}: {'not a' if path.exists() else 'no such'} file", KINDS)
    zstd, label, number = compression.zstd(), str(path), 0
    try:
        with zstd.open(path) if path.suffix in (".zstd", ".zst") else path.open("rb") as file:
            for number, line in enumerate(iter(partial(file.readline, limits.FRAME_BYTES + 1), b""), 1):
                yield from [(place := Place(label, number), _row(line, place))] if line.strip() else ()
    except (OSError, EOFError, zstd.ZstdError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FormatError(f"{label}:{number + 1}: cannot be read: {reason}", KINDS) from None


def _row(line: bytes, place: Place) -> JsonObject:
    if len(line) > limits.FRAME_BYTES:
        limit = limits.size(limits.FRAME_BYTES)
        raise FormatError(f"{place}: the line is longer than the limit of {limit}", KINDS)
    try:
        row = jsonio.loads(files.decode(line, place.file) if place.line == 1 else line)
    except ValueError as error:
        hint = "If the agent was still writing it, copy the file again, or remove this line."
        raise FormatError(
            f"{place}: the line is not JSON: {error}", KINDS if line[-1:] == b"\n" else hint
        ) from None
    if not isinstance(row, dict):
        raise FormatError(f"{place}: the line is no JSON object", KINDS)
    return row
