"""Following the session logs that dsh writes, compressed or not."""

import hashlib
import os
from pathlib import Path

from snapshot.base import compression, limits
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import dig
from snapshot.formats import names
from snapshot.formats.log import Log, Reader
from snapshot.formats.names import FixtureName

_COMPRESSED = ".zstd"


class _Tail:
    """One growing file. Each byte is read once, and only whole lines count."""

    def __init__(self, path: Path, name: FixtureName) -> None:
        self.path = path
        self.reader = Reader(f"the agent's {path.name}", name)
        self.unfinished_frame = b""
        self.unfinished_line = b""
        self._offset = 0
        self._digest = hashlib.sha256()
        self._size = 0
        self._lines = 0
        self._fault: Exception | None = None

    def read(self) -> None:
        # The lines after a bad one are gone, so the fault has to outlast the call that met it.
        if self._fault is None:
            try:
                self._read()
            except FormatError as error:
                self._fault = AgentError(
                    error.message, "The agent wrote a log that breaks the session format."
                )
            except OSError as error:
                self._fault = AgentError(f"the agent's {self.path.name} cannot be read: {error.strerror}")
            except ValueError as error:
                self._fault = AgentError(f"the agent's {self.path.name} {error}")
        if self._fault:
            raise self._fault

    def was_rewritten(self) -> bool:
        with self.path.open("rb") as file:
            return hashlib.sha256(file.read(self._offset)).digest() != self._digest.digest()

    def _read(self) -> None:
        if self.path.exists() and not self.path.is_file():  # opening a pipe would block for ever
            raise ValueError("is not a regular file")
        with self.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.FILE_BYTES:
                raise ValueError(f"is larger than the file size limit of {limits.size(limits.FILE_BYTES)}")
            if size < self._offset:
                raise ValueError("grew shorter, but a session log is append-only")
            file.seek(self._offset)
            data = file.read(size - self._offset)
        self._offset += len(data)
        self._digest.update(data)
        if data and self.path.name.endswith(_COMPRESSED):
            data, self.unfinished_frame = compression.decompress(
                self.unfinished_frame + data, "zstd", limits.FILE_BYTES, self._size
            )
        self._size += len(data)
        *lines, self.unfinished_line = (self.unfinished_line + data).split(b"\n")
        for line in lines:
            self._lines += 1
            if line.strip():
                self.reader.add(self._lines, line)


class AgentLogs:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._tails: dict[Path, _Tail] = {}

    def logs(self) -> list[Log]:
        """The parent, then its children in the order of its catalog and then of their creation."""
        for folder, _, entries in os.walk(self._root):
            self._follow(Path(folder), entries)
        for tail in self._tails.values():
            tail.read()
        found = [tail.reader.log for tail in self._tails.values() if tail.reader.log]
        found.sort(key=lambda log: (log.is_child, log.header["createdAt"]))
        listed = [dig(data, "childId") for log in found for data in log.data("subagent/catalog")]
        return found[:1] + sorted(
            found[1:], key=lambda log: listed.index(log.id) if log.id in listed else len(listed)
        )

    def _follow(self, folder: Path, entries: list[str]) -> None:
        named = {entry: names.parse(entry.removesuffix(_COMPRESSED)) for entry in entries}
        logs = [(name, entry) for entry, name in named.items() if name and not name.role]
        if logs:
            name, entry = max(logs)
            if folder not in self._tails or self._tails[folder].path.name != entry:
                self._tails[folder] = _Tail(folder / entry, name)

    def require_whole(self) -> None:
        """Once the agent is done, half a line or an edit to an earlier one would otherwise go unseen."""
        for tail in self._tails.values():
            if tail.was_rewritten():
                raise AgentError(
                    f"the agent's {tail.path.name} was rewritten, but a session log is append-only"
                )
            if tail.unfinished_frame or tail.unfinished_line.strip():
                raise AgentError(f"the agent's {tail.path.name} ends in the middle of a record")
