"""A suite's files, as committed or as they would be with new evidence in place."""

import os
from collections.abc import Mapping
from pathlib import Path

from snapshot.base import files, limits
from snapshot.base.errors import FormatError


class Tree:
    """Paths are relative to the suite root and use `/`. `staged` files hide those on disk."""

    def __init__(self, root: Path, staged: Mapping[str, bytes] | None = None) -> None:
        self.root = root
        self.staged = staged or {}

    def names(self, folder: str) -> list[str]:
        """The entries of one folder, without editors' litter."""
        try:
            found = {name for name in os.listdir(self.root / folder) if not files.is_litter(name)}
        except OSError:
            found = set()
        staged = (path.rpartition("/") for path in self.staged)
        return sorted(found | {name for parent, _, name in staged if parent == folder})

    def exists(self, path: str) -> bool:
        return path in self.staged or os.path.lexists(self.root / path)

    def text(self, path: str, limit: int = limits.FILE_BYTES) -> str:
        """Raises FormatError if the file is unreadable, too large or a link out of the suite."""
        if path in self.staged:
            return files.decode(self.staged[path], path)
        return files.read_text(self.confined(path), path, limit)

    def confined(self, path: str) -> Path:
        # Discovery follows no links, so only the last part can be one.
        place = self.root / path
        if place.is_symlink() and not files.is_inside(place, self.root):
            raise FormatError(f"{path}: a link that leads outside the suite", "Replace it with a copy.")
        return place
